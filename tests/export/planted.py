"""An examination whose images all have one bright marker on the same spot of the painting."""

import numpy as np

import napari_craquelure as cq
from napari_craquelure.examination.manifest import Camera, Look, SavedView
from napari_craquelure.geometry.transform import affine, project
from tests import scenes

SIZE = 1101, 2303  # odd, and four levels of tiles
MARKER = np.array([508.3, 1027.6])  # near the corner of four tiles
MARKUP = '</script><img src="x" onerror="document.title=1"> & {{ 7 * 7 }} é'
_SIGMA = 12  # reference pixels


def pose(size, step, degrees, centre):
    angle = np.radians(degrees)
    linear = step * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return affine(linear, centre - linear @ np.divide(size, 2))


def make(folder):
    examination = cq.Examination.create(folder, np.dstack([scenes.spot(SIZE, MARKER, _SIGMA)] * 3), "visible")
    images = {  # size, the side of a pixel, and where the middle lies
        "xray": ((900, 2000), 1.0, (560, 1140)),
        "macro": ((900, 1100), 0.27, (520, 1040)),
        "elements": ((200, 400), 5.0, (550, 1150)),
    }
    for name, (size, step, centre) in images.items():
        to_reference = pose(size, step, 4, centre)
        pixels = scenes.spot(size, project(np.linalg.inv(to_reference), MARKER), _SIGMA / step)
        image = pixels.astype(np.uint16) * 200
        if name == "elements":
            image = cq.Image((np.dstack([image, image // 50]).astype(np.float32),), band_names=("Pb", "Hg"))
        examination.set_registration(examination.include(image, name=name), scenes.known(SIZE, size, to_reference))
    examination.include(np.eye(40, dtype=np.uint8), name="fog")
    examination.set_pixel_size(0.2)
    examination.add_finding([(100, 100), (100, 300), (300, 300), (300, 100)], MARKUP, MARKUP, image="macro")
    examination.add_finding((800, 2000), "sample", "Cross-section")
    looks = {"xray": Look(limits=(0, 100_000))}
    camera = Camera(centre=(500, 1000), zoom=2)
    examination.put(
        "views", MARKUP, SavedView(view="Blend", first="visible", second="xray", camera=camera, amount=1, looks=looks)
    )
    return examination


def centre_of_marker(grey):
    """(row, column) from the outer corner. What is darker than a dimmed reference or JPEG's noise doesn't count."""
    return scenes.centroid((grey.astype(float) - 0.3 * grey.max()).clip(0)) + 0.5
