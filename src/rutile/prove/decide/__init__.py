"""Ways to settle whether two threads can meet some conditions, from the cheapest to z3."""
