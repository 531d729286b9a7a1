"""How the shipped weights are made: see README.md in this folder."""
