"""Helpers for the peers suite and the benchmark."""
