"""Source spans, error classes, and how they print."""
