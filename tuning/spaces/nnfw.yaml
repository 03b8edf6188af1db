# What `tune` searches for onert. docs/search-spaces.md describes the format.
backend: nnfw

parameters:
  num_threads: {values: [1, 2, 3, 4, 6, 8], at_most: cpu_cores}
  backends: {values: [cpu, "ruy;cpu"]}
