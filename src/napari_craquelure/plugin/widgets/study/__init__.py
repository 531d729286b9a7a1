"""The docks of the study tools: collections, prints, shapes and colour."""
