"""Symbolic integers: small hash-consed terms that cost far less to build than a solver's."""
