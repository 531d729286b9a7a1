"""One reader or writer for each image format. They are named in `__init__.pyi`, and load when a file needs them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
