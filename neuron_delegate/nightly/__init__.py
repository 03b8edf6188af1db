"""Measures a lab's matrix, and judges each cell against its baseline."""
