"""What each view puts in its panes. Each picture can be shown as layers, and exported as an image."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from napari.utils.colormaps import Colormap, ensure_colormap

from napari_craquelure.errors import CraquelureError
from napari_craquelure.geometry.transform import affine
from napari_craquelure.imaging.image import Image, Shape
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.compare.pane import Stack
from napari_craquelure.plugin.compare.stage import Reveal
from napari_craquelure.plugin.compare.subjects import Subject, colour_table
from napari_craquelure.plugin.layers import LayerData, layer_data
from napari_craquelure.plugin.result_layers import MADE_FROM, REGISTRATION, match_layers
from napari_craquelure.render import overlays


@dataclass(frozen=True)
class Choice:
    """The state of the workspace's controls."""

    viewer: ViewerModel
    subjects: list[Subject]
    first: Subject
    second: Subject
    amount: float  # of the slider, from 0 to 1
    colormap: str
    grey_patch: Box | None


@dataclass(frozen=True)
class Picture:
    title: str
    image: Image | None  # what an export holds
    layers: Stack
    fades: bool = False  # the slider is the top layer's opacity
    extent: Shape | None = None  # if it is not the grid's


@dataclass(frozen=True)
class View:
    pictures: Callable[[Choice], list[Picture]]
    tip: str
    slider: str = ""
    reveal: Reveal | None = None
    controls: set[str] = field(default_factory=set)


def _copy(subject: Subject, **settings: Any) -> tuple[LayerData, Layer]:
    layer = subject.layer
    look = {"contrast_limits": layer.contrast_limits, "gamma": layer.gamma, "colormap": layer.colormap}
    return layer_data(subject.image, **look | settings), layer


def _single(subject: Subject) -> Picture:
    return Picture(subject.image.name, overlays.plain(subject.shown), [_copy(subject)])


def _composed(title: str, image: Image) -> Picture:
    return Picture(title, image, [(layer_data(image), None)])


def _pair(choice: Choice) -> list[Picture]:
    return [_single(choice.first), _single(choice.second)]


def _blend(choice: Choice) -> Picture:
    image = overlays.blend(choice.first.shown, choice.second.shown, choice.amount)
    return Picture("Blend", image, [_copy(choice.first), _copy(choice.second, opacity=choice.amount)], fades=True)


def _red_cyan(choice: Choice) -> Picture:
    return _composed("Red-cyan", overlays.red_cyan(choice.first.shown, choice.second.shown))


def _checkerboard(choice: Choice) -> Picture:
    square = max(choice.first.image.size) / 2 ** (8 - 7 * choice.amount) * 2.5
    return _composed("Checkerboard", overlays.checkerboard(choice.first.shown, choice.second.shown, square))


def _difference(choice: Choice) -> Picture:
    return _composed("Difference", overlays.difference(choice.first.shown, choice.second.shown))


def _infrared(choice: Choice) -> Picture:
    return _composed(
        "Infrared false colour",
        overlays.infrared_false_colour(choice.first.shown, choice.second.shown, choice.grey_patch),
    )


def _ultraviolet(choice: Choice) -> Picture:
    return _composed(
        "UV false colour", overlays.ultraviolet_false_colour(choice.first.shown, choice.second.shown, choice.grey_patch)
    )


def _tinted(title: str, base: Subject, band: overlays.Shown, choice: Choice) -> Picture:
    colours = colour_table(ensure_colormap(choice.colormap))
    fading = Colormap(np.column_stack([colours / 255, np.linspace(0, 1, 256)]), name=f"fading {choice.colormap}")
    image = overlays.band_overlay(base.shown, replace(band, colours=colours), choice.amount)
    top = layer_data(overlays.in_grey(band), colormap=fading, opacity=choice.amount)
    return Picture(title, image, [_copy(base), (top, None)], fades=True)


def _band(choice: Choice) -> Picture:
    return _tinted(
        f"{choice.second.image.name} over {choice.first.image.name}", choice.first, choice.second.shown, choice
    )


def _cracks(choice: Choice) -> list[Picture]:
    return [
        _tinted(f"Cracks in {one.image.name}", one, overlays.as_shown(one.cracks), choice)
        for one in (choice.first, choice.second)
    ]


def _matches(choice: Choice) -> Picture:
    metadata = choice.second.layer.metadata
    originals = [layer for layer in choice.viewer.layers if layer.unique_id == metadata.get(MADE_FROM, [None])[0]]
    if (
        REGISTRATION not in metadata
        or not originals
        or metadata[REGISTRATION].reference.size != choice.first.image.size
    ):
        raise CraquelureError(
            "Matches need a reference first, and second an image registered to it here whose original is still open."
        )
    result, moving = metadata[REGISTRATION], Subject(originals[0], originals[0])
    (height, width), zoom = result.reference.size, result.reference.size[0] / result.moving.size[0]
    beside = affine(zoom * np.eye(2), np.array([0, 1.03 * width]) + (zoom - 1) / 2)
    lines = [(data, None) for data in match_layers(result, beside, "", opacity=0.7).values()]
    extent = height, round(1.03 * width + zoom * result.moving.size[1])
    return Picture(
        f"{len(result.matches)} matches",
        None,
        [_copy(choice.first), _copy(moving, affine=beside), *lines],
        extent=extent,
    )


def _one(picture: Callable[[Choice], Picture]) -> Callable[[Choice], list[Picture]]:
    return lambda choice: [picture(choice)]


VIEWS = {
    "Four views": View(
        lambda c: [*_pair(c), _blend(c), _red_cyan(c)], "Both images, their blend, and red-cyan.", "Blend"
    ),
    "All images": View(lambda c: list(map(_single, c.subjects)), "One pane for each image."),
    "Curtain": View(_pair, "Drag the line to draw one image back from the other.", "Position", "curtain"),
    "Spyglass": View(_pair, "The second image shows around the pointer.", "Size", "spyglass"),
    "Flicker": View(_pair, "Press the space bar to switch between the images.", reveal="flicker"),
    "Blend": View(_one(_blend), "Fade from one image to the other.", "Blend"),
    "Red-cyan": View(_one(_red_cyan), "What both show is grey; what only one shows is red or cyan."),
    "Checkerboard": View(_one(_checkerboard), "Cracks should run straight on from square to square.", "Squares"),
    "Difference": View(_one(_difference), "Black where the images agree, as before and after treatment."),
    "Infrared false colour": View(
        _one(_infrared), "The photograph first, the infrared image second.", controls={"patch"}
    ),
    "UV false colour": View(
        _one(_ultraviolet), "The photograph first, reflected UV (not fluorescence) second.", controls={"patch"}
    ),
    "Band overlay": View(
        _one(_band),
        "The second image, such as an XRF element, in colour over the first.",
        "Strength",
        controls={"colormap"},
    ),
    "Crack map": View(_cracks, "The cracks that the network sees in each image.", "Strength", controls={"colormap"}),
    "Matches": View(_one(_matches), "Both originals, with lines between the spots that were matched."),
}
