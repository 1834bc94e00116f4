"""What the fuzzers share: the command line, worker processes, guarded memory, and the comparison of runs."""
