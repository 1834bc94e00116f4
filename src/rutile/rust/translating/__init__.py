"""From a kernel's `Code` to Rutile's IR, in which its instructions stand verbatim between the ops that it calls for."""
