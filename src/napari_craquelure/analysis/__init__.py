"""Read aligned images: what is hidden, what has changed, and an X-ray without its support."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
