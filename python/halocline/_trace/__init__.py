"""The tracer: it runs a Python function on stand-ins and prints the dialect."""
