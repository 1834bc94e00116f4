"""Passes from IR to better IR."""
