"""Random programs, checked against a NumPy interpreter. See docs/random-programs.md."""
