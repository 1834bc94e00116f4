"""Where kernels run. `base.py` is all that the runtime knows of them."""
