"""Training of the ball detector: a boosted soft cascade and a verifier network."""
