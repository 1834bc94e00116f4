"""The intermediate representation: typed, structured SSA, the same for every device."""
