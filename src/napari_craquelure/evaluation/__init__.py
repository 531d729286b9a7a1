"""Measure registration against control points, beside the paper's method and SIFT."""
