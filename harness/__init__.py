"""Real servers and tiny models, which the tests and the benchmarks both start."""
