"""Proves unoptimised IR free of races and divergence. `docs/prover.md` gives the method and why it is sound."""
