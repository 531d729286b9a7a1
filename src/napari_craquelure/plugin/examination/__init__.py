"""An examination in a viewer: its layers, and the keeping of the two in step."""
