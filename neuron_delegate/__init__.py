"""Build, deploy and tune a TensorFlow Lite delegate for MediaTek's APU."""
