# What `tune` searches for the NNAPI backend. docs/search-spaces.md describes the format.
backend: nnapi

parameters:
  accelerator_name:
    values_from: accelerators
  allow_fp16:  # MediaTek's MDLA takes a float32 model only with this.
    values: [unset, true]
    needs: float_model
  execution_preference:
    values: [unset, fast_single_answer, sustained_speed, low_power]
  boost_duration:
    values: [unset, 10, 200]
    needs: locks
  use_ahwb:
    values: [unset, true]
    needs: hardware_buffers
  use_cacheable_buffer:
    values: [unset, false]
    when: {use_ahwb: true}
