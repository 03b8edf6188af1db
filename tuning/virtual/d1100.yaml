# Dimensity 1100.
extends: d1300
properties:
  ro.soc.model: MT6891
timing: {scale: 1.05}
