# MT6580, which the tools refuse.
extends: no-accelerator
properties:
  ro.board.platform: mt6580
  ro.hardware: mt6580
  ro.soc.model: MT6580
