"""Benchmarks, which are commands only: see `python -m shapejit.bench --help`."""
