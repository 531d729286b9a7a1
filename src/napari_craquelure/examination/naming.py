"""Names for new images, and colours for new categories."""

import colorsys
from collections.abc import Container
from itertools import count

from napari_craquelure.examination.manifest import Manifest

_GOLDEN_TURN = 0.382  # of the hue circle: however many steps are taken, the hues stay far apart


def free_name(name: str, taken: Container[str]) -> str:
    choices = (name if number == 1 else f"{name} ({number})" for number in count(1))
    return next(choice for choice in choices if choice not in taken)


def with_category(manifest: Manifest, category: str) -> Manifest:
    if category in manifest.categories:
        return manifest
    channels = colorsys.hsv_to_rgb(len(manifest.categories) * _GOLDEN_TURN % 1, 0.65, 1)
    colour = "#" + bytes(round(255 * channel) for channel in channels).hex()
    return manifest.but(categories=manifest.categories | {category: colour})
