"""Squeeze-and-excite, with the convolutions on either side of it."""
