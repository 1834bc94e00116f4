"""Holds random work on many streams and threads against a serial model. Run it with `python -m fuzz.streams`."""
