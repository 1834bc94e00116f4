"""The device for an NVIDIA GPU."""
