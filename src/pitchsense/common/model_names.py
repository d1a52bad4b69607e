"""The value of a model parameter that is neither a bundled name nor a path."""

EXTERNAL_MODEL = "external"  # Only the boxes of the user's own node are used.
