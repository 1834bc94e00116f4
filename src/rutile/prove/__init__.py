"""Safety checks on the IR, made before it is optimised."""
