"""The Compare window: panes that move together, the views in them, and the tools that measure and mark."""
