# Heats up within seconds, so turbo boost wins a short run and loses a long one.
extends: d1300
thermal: {rise_c: 30, time_constant_s: 2, throttle_c: 62, slowdown_per_c: 0.03}
