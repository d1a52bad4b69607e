"""Variant comparison, parameter search and filter-rule learning on recordings with ground truth."""
