"""Canvases that move together, and the tools that draw on them. The Compare and Correct windows share these."""
