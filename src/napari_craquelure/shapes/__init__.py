"""Classify objects by their silhouettes, and fit models of shape and intensity to images and volumes."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
