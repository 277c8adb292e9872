"""Stencils, histograms and feature detectors."""
