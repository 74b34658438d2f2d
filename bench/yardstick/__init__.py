"""Measures servers side by side on 127.0.0.1. See docs/benchmarks.md."""
