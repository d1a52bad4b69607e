"""Ground truth from an overhead video, motion capture or a table of poses."""
