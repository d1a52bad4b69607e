"""The team's UDP protocol: packet codec, rate limiting and clock offset estimation."""
