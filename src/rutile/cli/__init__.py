"""The `rutile` command."""
