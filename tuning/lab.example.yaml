# A lab of virtual phones: tools/nightly.py --config tuning/lab.example.yaml
# Every phone runs every model with every TensorFlow pin and configuration. Paths start from this
# file. docs/nightly.md has all the keys.

phones:
  - name: d1300
    device: virtual:d1300 # For a real phone, its adb serial.
    soc: d1300
  - name: nnapi-only
    device: virtual:no-neuron

models:
  - name: sample # With no path, the generated sample.
  # - path: models/detector.tflite
  #   inputs: models/frames.npz

tensorflow: [2.8.0]

configurations:
  - name: default # The backend that suits each phone, with its defaults.
  - name: sustained
    backend: neuron
    options:
      execution_preference: sustained_speed
      use_ahwb: true
    phones: [d1300]
  # - tuned: detector/tuned.yaml
  #   phones: [d1300]

# The change that matters, in percent.
thresholds:
  latency: 5
  startup: 100 # A virtual phone's start-up follows its host's load. For real phones, 20.
  memory: 10
