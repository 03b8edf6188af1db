"""What can run a model on a device, and which to choose."""
