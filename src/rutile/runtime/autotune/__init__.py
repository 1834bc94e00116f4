"""`rt.autotune`: a kernel that launches the fastest of several candidates."""
