"""An image at the working size, in CIELAB by its own profile."""

from dataclasses import dataclass
from functools import cached_property

import imagecodecs
import numpy as np

from napari_craquelure.colour.cielab import SRGB, to_lab
from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.derive import derive
from napari_craquelure.imaging.display import Limits, default_limits
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.preview import fitted, in_colour, mask_at, read_resized

WORKING_SIDE = 512
_MASK_SIDE = 2048
_FEWEST_PIXELS = 64


@dataclass(frozen=True, eq=False)
class WorkingImage:
    image: Image
    values: np.ndarray  # (H, W, 3) float32 from 0 to 1, as they are in the file
    used: np.ndarray  # (H, W) bool
    limits: Limits  # of the file's values

    @classmethod
    def of(cls, image: Image, mask: Image | None, role: str, limits: Limits | None = None) -> WorkingImage:
        """A part of an image needs the `limits` of the whole."""
        name = image.name or f"The {role}"
        if image.is_cube or image.labels or image.dtype == bool or min(image.size) < 16:
            raise CraquelureError(f"{name} must be a colour or grey picture, with at least 16 pixels on each side.")
        rows, columns = fitted(image.size, min(WORKING_SIDE, max(image.size)))
        size = max(16, rows), max(16, columns)
        pixels = read_resized(image, size).astype(np.float32)
        used = np.asarray(np.isfinite(np.atleast_3d(pixels)).all(axis=2))
        low, high = default_limits(image if image.dtype.kind == "u" and image.rgb else derive(image, [pixels]))
        low, high = limits or ((0, 255) if image.dtype == np.uint8 else (low, high))
        if pixels.shape[2:] == (4,):
            used &= pixels[..., 3] > 0.99 * pixels[..., 3].max()
        if image.has_data is not None:
            used &= read_resized(image.has_data, size) > 0.99
        if mask is not None:
            used &= mask_at(mask, size) == 0
        if used.sum() < _FEWEST_PIXELS:
            raise CraquelureError(f"{name} has nothing left outside its mask.")
        values = in_colour((np.nan_to_num(pixels, posinf=0, neginf=0) - low) / np.float32(high - low))[..., :3]
        return cls(image, np.ascontiguousarray(values.clip(0, 1), np.float32), used, (low, high))

    @property
    def profile(self) -> bytes:
        return (self.image.rgb and self.image.icc_profile) or SRGB

    @cached_property
    def lab(self) -> np.ndarray:
        try:
            return to_lab(self.values, self.profile)
        except imagecodecs.CmsError as error:
            raise CraquelureError(f"The colour profile of {self.image.name or 'this image'} is damaged.") from error


def masked_share(mask: Image, image: Image) -> np.ndarray:
    """How much of each pixel of the image a mask covers, at a size that keeps its outline."""
    return mask_at(mask, fitted(image.size, min(_MASK_SIDE, max(image.size))))
