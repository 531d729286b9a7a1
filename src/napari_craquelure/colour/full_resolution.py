"""Apply a colour model to the source at full resolution, lazily, and without resampling a pixel of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, Literal

import cv2
import numpy as np

from napari_craquelure.colour.choices import Method
from napari_craquelure.colour.cielab import from_lab, to_lab
from napari_craquelure.colour.working_image import WorkingImage, masked_share
from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.derive import derive
from napari_craquelure.imaging.image import Image, Pixels
from napari_craquelure.imaging.lazy import lazy_pixels, load
from napari_craquelure.imaging.preview import rescaled
from napari_craquelure.imaging.pyramid import level_sizes
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.render.resample import as_type, with_levels

_WINDOW = 3  # px, of the guided filter
_EDGE = 0.02  # the contrast above which the change follows an edge
_NUDGE = 0.05  # the step of the finite differences

Change = Callable[[np.ndarray], np.ndarray]  # of CIELAB values at the working size


@dataclass(frozen=True, eq=False, repr=False)
class Recoloured(Image):
    """An `Image` of the source's shape and type. The guidance and the confidence cover it, at the working size."""

    method: Method | Literal["test window"] = "global"
    doubt: str = ""  # what to check before showing it to anyone; empty if nothing is known against it
    guidance: np.ndarray | None = None  # sRGB, uint8
    confidence: np.ndarray | None = None  # from 0 to 1
    _draw: Callable[[float], tuple[Pixels, ...]] = field(kw_only=True)

    @property
    def summary(self) -> str:
        return f"The colours are simulated, by the method '{self.method}'. {self.doubt}".strip()

    def at_strength(self, strength: float) -> Recoloured:
        """The same with a `strength` from 0, the source as it is, to 1. Nothing is solved again.

        >>> cq.write_image("half.tif", preview.at_strength(0.5))
        """
        check_strength(strength)
        return replace(self, levels=self._draw(strength))


def check_strength(strength: float) -> None:
    if not 0 <= strength <= 1:
        raise CraquelureError("The strength must lie between 0 and 1.")


def apply_change(
    source: WorkingImage, model: Change, masks: Sequence[Image | None], others: Sequence[Image | None]
) -> Recoloured:
    """What is nonzero in the masks stays. The `others` are whatever else the model was learnt from."""
    image = source.image
    changes = _guided_changes(source, model)
    rows = np.ascontiguousarray(np.moveaxis(changes, 2, 0) if image.rgb else changes.mean(axis=2)[None])
    masked = [masked_share(mask, image) for mask in masks if mask]
    share = 1 - np.max(masked, axis=0) if masked else None
    levels = with_levels(image, level_sizes(image.size)).levels

    def draw(strength: float) -> tuple[Pixels, ...]:
        tile = partial(_tile, [strength * row for row in rows], share, source.limits)
        return tuple(lazy_pixels(partial(tile, level), level.shape, level.dtype) for level in levels)

    name = f"{image.name or 'image'} (simulated colours)"
    derived = derive(image, draw(1), also=filter(None, [*masks, *others]), name=name, simulated=True)
    facts: dict[str, Any] = {one.name: getattr(derived, one.name) for one in fields(Image)}
    return Recoloured(**facts, _draw=draw)


def _guided_changes(source: WorkingImage, model: Change) -> np.ndarray:
    """(H, W, 3, 4): the change as a local affine map of the file's own values, as in He and Sun's fast guided filter.

    Such maps can be enlarged smoothly, and the change still follows every edge. Fine detail passes through the gains.
    """
    values = source.values

    def change(of: np.ndarray) -> np.ndarray:
        return np.asarray(from_lab(model(to_lab(of, source.profile)), source.profile) - of)

    def mean(array: np.ndarray) -> np.ndarray:
        return cv2.blur(array.reshape(*values.shape[:2], -1), (_WINDOW, _WINDOW)).reshape(array.shape)

    changed = change(values)
    nudges = np.where(values < 0.5, _NUDGE, -_NUDGE).astype(np.float32)
    nudged = np.stack([change(values + nudges * axis) for axis in np.eye(3, dtype="f4")], axis=2)
    slopes = (nudged - changed[..., None, :]) / nudges[..., None]
    middle = mean(values)
    typical = mean(changed)
    prior = _EDGE**2 * np.eye(3, dtype="f4")
    spread = mean(values[..., :, None] * values[..., None, :]) - middle[..., :, None] * middle[..., None, :]
    shared = mean(values[..., :, None] * changed[..., None, :]) - middle[..., :, None] * typical[..., None, :]
    linear = np.linalg.solve(spread + prior, shared + _EDGE**2 * mean(slopes)).mT
    return mean(np.concatenate([linear, typical[..., None] - linear @ middle[..., None]], axis=3))


def _tile(
    rows: list[np.ndarray], share: np.ndarray | None, limits: tuple[float, float], level: Pixels, box: Box, bands: slice
) -> np.ndarray:
    def enlarged(coarse: np.ndarray) -> np.ndarray:
        scale = np.divide(coarse.shape[:2], level.shape[:2])
        top, left = rescaled(box.origin, level.shape[:2], coarse.shape[:2])
        matrix = np.array([[scale[1], 0, left], [0, scale[0], top]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(coarse, matrix, box.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)

    pixels = load(level, box)
    low, high = limits
    colours = np.atleast_3d(pixels)[..., :3].astype(np.float32)
    terms = np.empty((*box.shape, 4), np.float32)
    terms[..., :3] = colours - low
    terms[..., 3] = high - low
    change = np.dstack([np.einsum("ijk,ijk->ij", enlarged(row), terms) for row in rows])
    if share is not None:
        change *= enlarged(share)[..., None]
    result = np.atleast_3d(pixels).copy()
    result[..., :3] = as_type(result[..., :3] + change, pixels.dtype)
    return result[..., bands] if pixels.ndim == 3 else result[..., 0]
