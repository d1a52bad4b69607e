"""Procedural robots and people: their builds and poses."""
