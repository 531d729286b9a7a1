"""Transforms between two images, and fitting them to matches."""
