"""Find woodcuts on pages, group them by subject, motif and block, and put a block's impressions in order."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
