"""Measures ptframe beside perf, libipt and OpenCSD. `tests/bench/run` starts it."""
