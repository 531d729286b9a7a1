"""The last stage: an error bound for every point, and the verdict that follows from it."""
