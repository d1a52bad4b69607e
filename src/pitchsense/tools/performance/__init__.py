"""Latency, CPU and memory measurement of a robot's live nodes, for `pitchsense bench`."""
