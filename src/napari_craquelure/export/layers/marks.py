"""Findings as layers."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np
from PIL import ImageColor

from napari_craquelure.examination.findings import Finding
from napari_craquelure.export.layers.pictures import SRGB, ColourSpace
from napari_craquelure.export.layers.psd import Layer, group
from napari_craquelure.imaging.lazy import lazy_pixels
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.render.annotations import label_anchor

_MOST_SEPARATE = 500  # findings: more layers than that are no help to anybody
_SIDE_PER_LINE = 1000  # a line is a pixel wide when the whole painting fits a screen
_CROSS_LINES = 6  # the arm of a point's cross, in line widths
_TEXT_LINES = 12  # the height of a number
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_TINT = 64  # of 255, inside a painted area
_FRACTION_BITS = 4


def finding_layers(findings: Sequence[Finding], colours: dict[str, str], whole: Box, space: ColourSpace) -> list[Layer]:
    """A group for each category, with a layer for each finding. If there are very many, each category is one layer."""
    line = max(1, round(max(whole.shape) / _SIDE_PER_LINE))
    by_category = defaultdict(list)
    for finding in findings:
        if _extent(finding, line).within(whole).area:
            by_category[finding.category].append(finding)

    def layer(name: str, members: list[Finding]) -> Layer:
        extents = {finding.number: _extent(finding, line) for finding in members}
        edges = np.array(list(extents.values()))
        frame = Box(*edges[:, :2].min(axis=0).tolist(), *edges[:, 2:].max(axis=0).tolist()).within(whole)
        srgb = np.array([[ImageColor.getrgb(colours[members[0].category])[:3]]], np.uint8)
        colour = space.converted(space.stretched(srgb, (0, 255)), SRGB)
        draw = partial(_draw, [(one, extents[one.number]) for one in members], line, colour, space, frame)
        return Layer(name, frame, lazy_pixels(draw, (*frame.shape, 4), space.dtype), is_drawing=True)

    layers = []
    for category, members in by_category.items():
        if len(findings) > _MOST_SEPARATE:
            layers.append(layer(category, members))
        else:
            layers += group(category, [layer(_title(finding), [finding]) for finding in reversed(members)])
    return group("Findings", layers) if layers else []


def _title(finding: Finding) -> str:
    facts = ", ".join(filter(None, [f"{finding.number} {finding.category}", finding.size]))
    return f"{facts}: {finding.note}" if finding.note else facts


def _extent(finding: Finding, line: int) -> Box:
    """With room for its number, whose digits are narrower than they are high."""
    return finding.box.grown(line * (_CROSS_LINES + _TEXT_LINES * (len(str(finding.number)) + 1)))


def _draw(
    members: list[tuple[Finding, Box]],
    line: int,
    colour: np.ndarray,
    space: ColourSpace,
    frame: Box,
    box: Box,
    bands: slice,
) -> np.ndarray:
    box = Box(*np.add(box, np.tile(frame.origin, 2)).tolist())
    alpha = np.zeros(box.shape, np.uint8)
    for finding, extent in members:
        if extent.within(box).area:
            _draw_finding(alpha, finding, box.origin, line)
    tile = np.empty((*box.shape, 4), space.dtype)
    tile[..., :3] = colour
    tile[..., 3] = space.stretched(alpha, (0, 255))
    return tile[..., bands]


def _draw_finding(alpha: np.ndarray, finding: Finding, origin: np.ndarray, line: int) -> None:
    rings = [np.array(ring) - origin for ring in finding.rings]
    if finding.form == "point":
        arm = line * _CROSS_LINES
        rings = [rings[0] + [[-arm, 0], [arm, 0]], rings[0] + [[0, -arm], [0, arm]]]
    corners = [np.rint(ring[:, ::-1] * 2**_FRACTION_BITS).astype(np.int32) for ring in rings]
    if finding.form == "area":
        cv2.fillPoly(alpha, corners, (_TINT,), shift=_FRACTION_BITS)
    cv2.polylines(alpha, corners, finding.form in ("outline", "area"), (255,), line, cv2.LINE_AA, _FRACTION_BITS)
    row, column = np.floor(label_anchor(rings) + 2 * line * np.array([-1, 1])).astype(int).tolist()
    size = cv2.getFontScaleFromHeight(_FONT, line * _TEXT_LINES, line)
    cv2.putText(alpha, str(finding.number), (column, row), _FONT, size, (255,), line, cv2.LINE_AA)
