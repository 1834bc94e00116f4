"""Attention that takes a tile of keys at a time, and so never holds the matrix of scores."""
