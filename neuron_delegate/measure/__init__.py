"""The one measuring function, and what it needs and returns."""
