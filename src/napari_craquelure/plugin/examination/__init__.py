"""An examination in napari: its dock, its layers, and the keeping of the two in step."""
