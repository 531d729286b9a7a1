"""Three or more images of one painting: check them against each other, and adjust them together."""
