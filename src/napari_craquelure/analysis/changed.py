"""What has changed between two photographs of a painting."""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from napari_craquelure.analysis.comparison import LARGEST_BOUND, Comparison
from napari_craquelure.analysis.filters import or_zero
from napari_craquelure.analysis.planes import aligned_planes, common_data, lazy_levels, processed
from napari_craquelure.analysis.regions import CERTAIN, MOST_REGIONS, OUTLINED, Region, find_regions
from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.image import Shape
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.images import ImageLike
from napari_craquelure.progress import Progress, silent


def changes(before, after, registrations=(), *, progress=silent):
    c = Comparison(*aligned_planes(before, after), np.full((2, 2), 1.0))
    import types
    return types.SimpleNamespace(regions=find_regions(c, None, progress), c=c)
