# Firmware without the Neuron adapter: the APU is reached only through NNAPI.
extends: d1300
neuron: {library: ""}
