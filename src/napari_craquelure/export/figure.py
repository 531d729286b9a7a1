"""Figures of an examination's images and overlays, with no window. See docs/dossier.md."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from napari_craquelure.errors import CraquelureError
from napari_craquelure.examination.examination import Examination
from napari_craquelure.export.shown import Placed, outline_of
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.files import PathLike
from napari_craquelure.progress import Progress, silent
from napari_craquelure.render import overlays
from napari_craquelure.render.figure import region_within, write_panes
from napari_craquelure.render.figure_options import FigureOptions
from napari_craquelure.render.figure_panes import Pane, with_reveal
from napari_craquelure.render.grid import Grid, curtain_corners
from napari_craquelure.render.legend import legend_of, with_legend
from napari_craquelure.render.overlays import Shown

PaneChoice = str | Sequence[str | float]
_DEFAULTS = FigureOptions()
_CURTAIN = "Curtain"
# By their names in Compare, each with its usual amount.
_OVERLAYS: dict[str, tuple[Callable[[Shown, Shown, float], Image], float]] = {
    "Blend": (overlays.blend, 0.5),
    "Band overlay": (lambda base, band, amount: overlays.band_overlay(base, band.image, amount), 0.9),
    "Red-cyan": (lambda one, other, _: overlays.red_cyan(one, other), 0),
    "Checkerboard": (lambda one, other, _: overlays.checkerboard(one, other), 0),
    "Difference": (lambda one, other, _: overlays.difference(one, other), 0),
    "Infrared false colour": (lambda one, other, _: overlays.infrared_false_colour(one, other), 0),
    "UV false colour": (lambda one, other, _: overlays.ultraviolet_false_colour(one, other), 0),
}
_VIEWS = _CURTAIN, *_OVERLAYS


def export_figure(
    path: PathLike,
    examination: Examination,
    panes: Sequence[PaneChoice] = (),
    region: Sequence[float] | None = None,
    *,
    options: FigureOptions = _DEFAULTS,
    progress: Progress = silent,
) -> None:
    """Write one region of an examination's images as a figure, each from its own resolution.

    Args:
        path: A name that ends in .png, .tif, .jpg, .pdf or .svg.
        examination: It gives the scale, the findings and each image's levels.
        panes: In order, each an image's name, or (view, first image, second image) with perhaps an amount from
            0 to 1. By default, every registered image.
        region: (top, left, bottom, right) in the reference's pixels; by default, all.
        options: The print width, the resolution, captions and more.
        progress: Called with the share done. It may raise `Cancelled`, and then nothing is written.

    >>> panes = ["visible", "infrared", ("Curtain", "visible", "infrared", 0.4)]
    >>> cq.export_figure("figure.tif", examination, panes, (400, 600, 700, 1000), options=cq.FigureOptions(dpi=600))
    """
    reference = Placed.of(examination, examination.reference_name)
    box = region_within(region, reference.box)
    colours = examination.categories
    findings = [outline_of(finding, colours) for finding in examination.findings] if options.findings else []
    choices = [panes] if isinstance(panes, str) else panes or examination.registered_names
    chosen = [_pane(examination, choice, box) for choice in choices]
    chosen = [replace(pane, outlines=[*pane.outlines, *findings]) for pane in chosen]
    write_panes(path, chosen, Pane(reference.picture, reference.box), examination.pixel_size_mm, options, progress)


def _pane(examination: Examination, choice: PaneChoice, region: Box) -> Pane:
    parts = [choice] if isinstance(choice, str) else [str(part) for part in choice]
    if len(parts) == 1:
        return Pane(_placed_in(examination, parts[0], region).picture, region)
    view = next((name for name in _VIEWS if parts and name.casefold() == parts[0].strip().casefold()), None)
    if view is None or len(parts) not in (3, 4):
        raise CraquelureError(
            f"A pane is an image's name, or a view and two images' names. The views are: {', '.join(_VIEWS)}."
        )
    first, second = (_placed_in(examination, name, region) for name in parts[1:3])
    if view == _CURTAIN:
        column = region.left - 0.5 + _amount(parts[3:], 0.5) * region.shape[1]
        return with_reveal(Pane(first.picture, region), Pane(second.picture, region), curtain_corners(column))
    overlay, usual = _OVERLAYS[view]
    amount = _amount(parts[3:], usual)
    title = f"{view}: {first.shown.image.caption}, {second.shown.image.caption}"

    def picture_on(grid: Grid) -> Image:
        picture = overlay(first.on(grid), second.on(grid), amount)
        return with_legend(replace(picture, name=title), legend_of(picture))

    return Pane(picture_on, region)


def _placed_in(examination: Examination, name: str, region: Box) -> Placed:
    placed = Placed.of(examination, name)
    if not placed.box.within(region).area:
        raise CraquelureError(f"{name} shows nothing of that region. Leave it out, or choose another region.")
    return placed


def _amount(given: Sequence[str], usual: float) -> float:
    try:
        amount = float(given[0]) if given else usual
    except ValueError:
        amount = math.nan
    if not 0 <= amount <= 1:
        raise CraquelureError(f"A view's amount must be a number from 0 to 1, and not {given[0]}.")
    return amount
