"""The Compare window: its views, its rulers, and its findings."""
