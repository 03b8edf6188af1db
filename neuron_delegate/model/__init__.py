"""Reading, checking and generating TFLite model files."""
