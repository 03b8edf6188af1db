# No Neuron adapter, and NNAPI lists only its reference device.
extends: no-neuron
nnapi: {devices: []}
lock_library: ""
