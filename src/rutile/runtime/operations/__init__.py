"""Work that is described first and run later: by `sync()`, by `await`, or as a graph."""
