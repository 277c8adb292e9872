"""Sorting, scattering and non-maximum suppression."""
