"""Runs of small nodes in one launch."""
