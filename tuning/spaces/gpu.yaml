# What `tune` searches for the GPU delegate. docs/search-spaces.md describes the format.
backend: gpu

parameters:
  is_precision_loss_allowed: {values: [false, true], lossy: true}
  inference_preference: {values: [fast_single_answer, sustained_speed]}
  gpu_backend: {values: [auto, gl]}  # `auto` is OpenCL wherever that loads.
  max_delegated_partitions: {values: [1, 3]}
