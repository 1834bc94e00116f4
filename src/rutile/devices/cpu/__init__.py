"""The device that runs native code on the host's cores."""
