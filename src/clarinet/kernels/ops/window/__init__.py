"""Sliding windows, and pooling."""
