"""Images as values: lazy pixels, pyramids, and the facts that go with them."""
