"""An examination with one green marker in images of different poses, and ways to find it on a page."""

import numpy as np
import pypdfium2
from scipy import ndimage

import napari_craquelure as cq
from napari_craquelure.geometry.transform import affine, project, rotation
from tests import scenes

SIZE, MARKER = (300, 400), np.array([90.0, 270.0])
POSES = {
    "turned": ((260, 330), affine(1.2 * rotation(7), (20, -30))),
    "macro": ((400, 400), affine(rotation(-4) / 6, (55, 240))),
}


def marked_examination(folder):
    examination = cq.Examination.create(folder, _image(SIZE, np.eye(3), 90), "visible")
    for (name, (size, to_reference)), grey in zip(POSES.items(), (130, 170), strict=True):
        examination.include(_image(size, to_reference, grey), name=name)
        examination.set_registration(name, scenes.known(SIZE, size, to_reference))
    examination.set_pixel_size(0.5)
    examination.set_category("sample", "#0000ff")
    examination.add_finding([MARKER], "sample")
    return examination


def _image(size, to_reference, grey):
    centre = project(np.linalg.inv(to_reference), MARKER)
    share = scenes.spot(size, centre, 2 / np.linalg.norm(to_reference[0, :2]))[..., None] / 250
    return np.rint(grey * (1 - share) + share * [0, 255, 0]).astype(np.uint8)


def excess(pixels, channel):
    """How much more of one primary there is than of the others."""
    pixels = pixels.astype(int)
    return (pixels[..., channel] - np.delete(pixels, channel, axis=2).max(axis=2)).clip(0)


def markers(pixels):
    """Their centres, from left to right."""
    green = excess(pixels, 1)
    labels, count = ndimage.label(green > 150)
    return np.array(sorted(ndimage.center_of_mass(green, labels, range(1, count + 1)), key=lambda centre: centre[1]))


def pages(path):
    """Each one's text, and a function that gives its pixels at a resolution."""
    return [
        (page.get_textpage().get_text_range(), lambda dpi, page=page: np.array(page.render(dpi / 72).to_pil()))
        for page in pypdfium2.PdfDocument(path.read_bytes())
    ]
