"""Finds out why a phone does not work, or that it does."""
