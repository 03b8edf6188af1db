"""Phones over adb, this machine and virtual phones, behind one interface."""
