"""Ready kernels. Each takes any framework's arrays and `out=`, and returns the kind of array that it was given."""

__all__: list[str] = []
