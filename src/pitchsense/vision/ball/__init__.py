"""Ball detection with a soft cascade and a verifier network, condensation tracking, and ranging."""
