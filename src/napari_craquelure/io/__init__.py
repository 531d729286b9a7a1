"""Reading and writing files, and the rules for what may be replaced."""
