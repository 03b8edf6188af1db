# What `tune` searches for TFLite's plain kernels. docs/search-spaces.md describes the format.
backend: cpu

parameters:
  num_threads: {values: [1, 2, 3, 4, 6, 8], at_most: cpu_cores}
