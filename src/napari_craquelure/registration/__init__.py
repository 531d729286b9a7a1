"""Find how two images lie on each other: a rough pose, its refinement, and a verdict with an error bound."""
