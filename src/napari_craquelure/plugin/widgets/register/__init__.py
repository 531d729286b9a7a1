"""The Register dock, for images that are open as layers."""
