"""Utilities for every layer: array types, JIT compilation, errors, parameter declarations and file output."""
