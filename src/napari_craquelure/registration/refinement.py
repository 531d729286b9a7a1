from napari_craquelure.registration.refine.alignment import Alignment as Alignment
from napari_craquelure.registration.refine.alignment import first_alignment as first_alignment
from napari_craquelure.registration.refine.levels import refine as refine

Alignment.surveys = property(lambda self: [found.level for found in self.levels])
