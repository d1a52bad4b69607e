"""Detection of the field boundary, lines, the center circle and landmarks."""
