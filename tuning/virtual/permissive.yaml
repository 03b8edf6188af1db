# The newest version of both runtimes, with devices that refuse nothing.
extends: d1300
neuron:
  version: 9.2.1
  lacks: []
  devices:
    - {name: mtk-mdla, gmacs: 300}
nnapi:
  feature_level: 8
  extensions: [com.mediatek.general_operation]
  devices:
    - {name: mtk-neuron, gmacs: 300}
timing: {overhead_us: 500, compile_operation_us: 20}
