"""Benchmarks behind the figures in docs/. Not installed: run `python -m benchmarks --help` in a checkout."""
