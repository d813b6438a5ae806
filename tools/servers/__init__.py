"""The servers that the tests and the benchmark start."""
