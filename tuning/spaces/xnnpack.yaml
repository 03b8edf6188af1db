# What `tune` searches for XNNPACK. docs/search-spaces.md describes the format.
backend: xnnpack

parameters:
  num_threads:
    values: [0, 1, 2, 3, 6, 8]  # 0 is 4 wherever there are that many cores.
    at_most: cpu_cores
  force_fp16:
    values: [false, true]
    needs: float_model
    since_tflite: 2.14
    lossy: true
