"""An examination as one layered file, for Photoshop and programs like it."""

from napari_craquelure.export.layers.document import SUFFIXES as SUFFIXES
from napari_craquelure.export.layers.document import export_layers as export_layers
