# Dimensity 1200.
extends: d1300
properties:
  ro.soc.model: MT6893Z/CZA
