"""Robot detection with a proposal network and a verifier network, and jersey classification."""
