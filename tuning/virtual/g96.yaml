# Helio G96, which has no APU.
extends: no-accelerator
properties:
  ro.board.platform: mt6781
  ro.hardware: mt6781
  ro.soc.model: MT6781
