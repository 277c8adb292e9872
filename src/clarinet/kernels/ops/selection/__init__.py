"""Sorting and non-maximum suppression."""
