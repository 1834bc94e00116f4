"""Lends buffers to other frameworks, and makes buffers of their arrays. Neither copies."""
