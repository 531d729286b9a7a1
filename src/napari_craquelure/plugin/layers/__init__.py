"""Our images and results as napari's layers, and back."""

from napari_craquelure.plugin.layers.images import image_of as image_of
