"""The `init` and `doctor` commands: configuration discovery and checks on a snapshot of a robot's topics."""
