"""Kernels, launches and buffers: the host side of the API."""
