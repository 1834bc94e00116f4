"""The pipeline from a Python function to machine code, and what a launch must know about the result."""
