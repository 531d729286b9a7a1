"""One painting's images, their registrations and what was found in them, kept as a folder."""
