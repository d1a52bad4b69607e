"""Fusion of team reports: the world model, teammate trust and the field's half-turn symmetry."""
