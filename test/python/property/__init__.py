"""Random programs, checked against a NumPy interpreter. See docs/testing.md."""
