"""The benchmark. tools/bench/run starts it."""
