"""What each view puts in its panes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from napari.utils.colormaps import Colormap, ensure_colormap

import napari_craquelure as cq
from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.derive import derive, one_band
from napari_craquelure.imaging.image import Image
from napari_craquelure.plugin.compare.pictures import Choice, Picture, Sheet, View, sheet_of, single
from napari_craquelure.plugin.compare.subjects import Subject
from napari_craquelure.plugin.layers.derived import WARPED
from napari_craquelure.plugin.layers.images import colour_table
from napari_craquelure.plugin.layers.results import match_layers
from napari_craquelure.progress import Progress
from napari_craquelure.render import overlays
from napari_craquelure.render.grid import Grid
from napari_craquelure.render.legend import legend_of

_Overlay = Callable[[overlays.Shown, overlays.Shown, Grid], Image]
_LARGEST_SQUARE = 1.25  # of the longer side, at the end of the checkerboard's slider
_SQUARE_OCTAVES = 7  # along that slider
_NEARLY_ALL = 0.9  # of the coarser image's area
_GAP = 0.03  # of the reference's width, between two originals


def _pair(choice: Choice) -> list[Picture]:
    return [single(choice.first), single(choice.second)]


def _layered(choice: Choice) -> list[Picture]:
    """For a reveal. The first image shows around a detail."""
    under, over = _pair(choice)
    return [under, replace(over, sheets=under.sheets + over.sheets) if choice.second.is_detail else over]


def _composed(title: str, choice: Choice, overlay: _Overlay, grid: Grid | None = None) -> Picture:
    """At the resolution of the finer image. If that is a detail, the other one shows around it."""
    finer, coarser = sorted([choice.second, choice.first], key=lambda subject: subject.grid.step)
    grid = grid or finer.grid
    title = f"{title}: {choice.first.own.caption}, {choice.second.own.caption}"
    image = overlay(choice.first.shown_on(grid), choice.second.shown_on(grid), grid)
    if grid.box.area > _NEARLY_ALL * coarser.grid.box.area:
        return Picture(title, [Sheet(image, grid)], [(image, grid)], choice.second, choice.first)
    image = derive(image, image.levels, has_data=finer.on(grid).has_data)
    around = single(coarser)
    return Picture(
        title, [*around.sheets, Sheet(image, grid)], [*around.exported, (image, grid)], choice.second, choice.first
    )


def _blend(choice: Choice) -> Picture:
    picture = _composed("Blend", choice, lambda one, other, _: overlays.blend(one, other, choice.amount))
    return replace(picture, sheets=[sheet_of(choice.first), sheet_of(choice.second, opacity=choice.amount)], fades=True)


def _red_cyan(choice: Choice) -> Picture:
    return _composed("Red-cyan", choice, lambda one, other, _: overlays.red_cyan(one, other))


def _checkerboard(choice: Choice) -> Picture:
    share = _LARGEST_SQUARE / 2 ** (_SQUARE_OCTAVES * (1 - choice.amount))
    return _composed(
        "Checkerboard", choice, lambda one, other, grid: overlays.checkerboard(one, other, share * max(grid.size))
    )


def _difference(choice: Choice) -> Picture:
    return _composed("Difference", choice, lambda one, other, _: overlays.difference(one, other))


def _false_colour(title: str, mix: Callable[..., Image], kind: str) -> Callable[[Choice], Picture]:
    def picture(choice: Choice) -> Picture:
        if choice.second.kind not in (kind, "other"):
            raise CraquelureError(
                f"{title} needs an image of the kind {kind} second, and {choice.second.name} is {choice.second.kind}. "
                "If that is wrong, correct its kind in the examination, or rename its layer."
            )
        grid = choice.second.frame if choice.grey_patch else None  # the patch may lie outside a detail
        return _composed(title, choice, lambda one, other, _: mix(one, other, choice.grey_patch), grid)

    return picture


def _tinted(title: str, base: Subject, band: overlays.Shown, grid: Grid, choice: Choice, is_slow: bool) -> Picture:
    colours = colour_table(ensure_colormap(choice.colormap))
    fading = Colormap(np.column_stack([colours / 255, np.linspace(0, 1, 256)]), name=f"fading {choice.colormap}")
    image = overlays.band_overlay(base.shown_on(grid), replace(band, colours=colours), choice.amount)
    greys = band.image if is_slow else derive(band.image, overlays.in_grey(band).levels, rgb=False)
    top = Sheet(greys, grid, {"colormap": fading, "opacity": choice.amount}, is_slow=is_slow)
    return Picture(
        title,
        [sheet_of(base), top],
        [*single(base).exported, (image, grid)],
        base,
        fades=True,
        legend=() if is_slow else legend_of(image),
    )


def _stretch_band(choice: Choice, progress: Progress) -> overlays.Shown:
    """A few bright spots would leave the rest of an element map nearly invisible, and so would a map in pure red."""
    image = choice.second.own
    if image.rgb:
        image = derive(image, [level[..., :3].max(axis=2) for level in image.levels])
    return overlays.as_stretched(image)


def _band(choice: Choice) -> Picture:
    band = choice.second
    shown = replace(choice.prepared, gamma=band.layer.gamma)
    if tuple(band.layer.contrast_limits) != tuple(band.layer.contrast_limits_range):
        shown = replace(shown, limits=tuple(band.layer.contrast_limits))
    title = f"{band.own.caption} over {choice.first.own.caption}"
    return replace(
        _tinted(title, choice.first, shown, band.grid, choice, is_slow=False), subject=band, beneath=choice.first
    )


def _find_cracks(choice: Choice, progress: Progress) -> list[Image]:
    progress(0, "Loading the network")
    return [cq.crack_map(subject.own) for subject in (choice.first, choice.second)]


def _cracks(choice: Choice) -> list[Picture]:
    return [
        _tinted(f"Cracks in {one.own.caption}", one, overlays.as_shown(cracks), one.grid, choice, is_slow=True)
        for one, cracks in zip((choice.first, choice.second), choice.prepared, strict=True)
    ]


def _matches(choice: Choice) -> Picture:
    moving = choice.second
    result = moving.result
    warped = moving.layer.metadata.get(WARPED)
    if result is None or warped is None or choice.first is not choice.subjects[0]:
        raise CraquelureError("Matches need the reference first, and second an image that was registered to it here.")
    height, width = result.reference.size
    beside = Grid(result.moving.size, height / result.moving.size[0], (-0.5, (1 + _GAP) * width - 0.5))
    original = one_band(warped.original, moving.band) if warped.original.is_cube else warped.original
    return Picture(
        f"{len(result.matches)} matches",
        [sheet_of(choice.first), replace(sheet_of(moving), image=original, grid=beside)],
        [],
        choice.first,
        extras=list(match_layers(result, beside.to_frame, "", opacity=0.7).values()),
        extent=(height, beside.box.right),
    )


def _one(picture: Callable[[Choice], Picture]) -> Callable[[Choice], list[Picture]]:
    return lambda choice: [picture(choice)]


VIEWS = {
    "Four views": View(
        lambda choice: [*_pair(choice), _blend(choice), _red_cyan(choice)],
        "Both images, their blend, and red-cyan.",
        slider="Blend",
    ),
    "One image": View(lambda choice: [single(choice.second)], "As large as it can be.", images=1),
    "Side by side": View(_pair, "Two images. Measure from a spot in one to a spot in the other."),
    "All images": View(lambda choice: list(map(single, choice.subjects)), "One pane for each image.", images=0),
    "Curtain": View(
        _layered, "Drag the line to draw one image back from the other.", slider="Position", reveal="curtain"
    ),
    "Spyglass": View(_layered, "The second image shows around the pointer.", slider="Size", reveal="spyglass"),
    "Flicker": View(_layered, "Press the space bar to switch between the images.", reveal="flicker"),
    "Blend": View(_one(_blend), "Fade from one image to the other.", slider="Blend"),
    "Red-cyan": View(_one(_red_cyan), "What both show is grey; what only one shows is red or cyan."),
    "Checkerboard": View(_one(_checkerboard), "Cracks should run straight on from square to square.", slider="Squares"),
    "Difference": View(_one(_difference), "Black where the images agree, as before and after treatment."),
    "Infrared false colour": View(
        _one(_false_colour("Infrared false colour", overlays.infrared_false_colour, "infrared")),
        "The photograph first, the infrared image second.",
        controls={"patch"},
        kinds=("infrared",),
    ),
    "UV false colour": View(
        _one(_false_colour("UV false colour", overlays.ultraviolet_false_colour, "reflected UV")),
        "The photograph first, reflected UV (not fluorescence) second.",
        controls={"patch"},
        kinds=("reflected UV",),
    ),
    "Band overlay": View(
        _one(_band),
        "The second image, such as an XRF element, in colour over the first.",
        slider="Strength",
        controls={"colormap"},
        kinds=("element map",),
        amount=0.9,
        prepare=_stretch_band,
    ),
    "Crack map": View(
        _cracks,
        "The cracks that the network sees in each image.",
        slider="Strength",
        controls={"colormap"},
        amount=0.9,
        prepare=_find_cracks,
    ),
    "Matches": View(_one(_matches), "Both originals, with lines between the spots that were matched."),
}
