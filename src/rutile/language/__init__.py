"""What kernels are written with. The front end compiles these modules like any user's code, down to the primitives."""
