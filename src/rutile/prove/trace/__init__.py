"""One symbolic walk of a kernel, which records every access and every wait that a thread may make."""
