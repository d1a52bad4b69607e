"""Episodes and the CSV tables of estimates and ground truth."""
