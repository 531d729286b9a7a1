"""Two impressions, side by side."""

from dataclasses import dataclass, field
from itertools import product

import numpy as np

from napari_craquelure.errors import RegistrationError
from napari_craquelure.imaging.derive import cropped
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.images import ImageLike, as_image
from napari_craquelure.prints.blocks import only_in, same_block_probability
from napari_craquelure.prints.illustrations import illustrations_in
from napari_craquelure.prints.impressions import Impression, match_impressions, warp_ink
from napari_craquelure.prints.wear import Order, wear_between


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare_impressions` found. The pictures run from 0 to 1, and cover `first_box`, perhaps reduced."""

    probability: float  # that one block printed both
    earlier: Order
    first_box: Box  # the illustration that was compared, in each image
    second_box: Box
    only_in_first: np.ndarray = field(repr=False)
    only_in_second: np.ndarray = field(repr=False)
    shared: np.ndarray = field(repr=False)
    wear: np.ndarray = field(repr=False)  # above 0 where the second has lost a piece, below 0 where the first has

    @property
    def same_block(self) -> bool:
        return self.probability > 0.5

    def pictures(self) -> list[Image]:
        """Both one-sided differences, and for one block the wear, on top of the ink that the two share.

        >>> cq.write_image("wear.png", comparison.pictures()[-1])
        """
        paper = 1 - 0.25 * self.shared[..., None]
        red = 1 - self.wear.clip(0)[..., None] * [0, 1, 1]
        blue = 1 + self.wear.clip(max=0)[..., None] * [1, 0.6, 0]
        pictures = {"only in the first": 1 - self.only_in_first, "only in the second": 1 - self.only_in_second}
        pictures |= {"lost in the second (red), the first (blue)": paper * red * blue} if self.same_block else {}
        return [Image((np.rint(255 * one).astype(np.uint8),), name, one.ndim == 3) for name, one in pictures.items()]

    def __str__(self) -> str:
        if not self.same_block:
            return "Different blocks: one is a copy of the other, or both of a third."
        order = "Their order is undecided" if self.earlier == "undecided" else f"The {self.earlier} is less worn"
        return f"The same block{'' if self.probability > 0.9 else ', probably'}. {order}."


def compare_impressions(first: ImageLike, second: ImageLike) -> Comparison:
    """Did one block print both, and which is less worn? Raises `RegistrationError` if they share no design.

    Args:
        first: One illustration, or a whole page. Of several illustrations, the two most alike are compared.
        second: Another.

    >>> comparison = cq.prints.compare_impressions("1799.tif", "1806.tif")
    >>> comparison.same_block, comparison.earlier
    """
    firsts, seconds = (_impressions_in(as_image(image)) for image in (first, second))
    matches = {
        (one, other): match
        for one, other in product(firsts, seconds)
        if (match := match_impressions(firsts[one], seconds[other]))
    }
    if not matches:
        raise RegistrationError("These two illustrations don't have the same design.")
    one, other = max(matches, key=lambda boxes: matches[boxes].score)
    here = firsts[one].ink
    there = warp_ink(matches[one, other], seconds[other].ink, here.shape)
    probability = same_block_probability(matches[one, other], here, there)
    wear = wear_between(here, there)
    return Comparison(
        probability=probability,
        earlier=wear.earlier if probability > 0.5 else "undecided",
        first_box=one,
        second_box=other,
        only_in_first=only_in(here, there),
        only_in_second=only_in(there, here),
        shared=np.nan_to_num(np.minimum(here, there)).clip(0, 1),
        wear=(2 * (wear.lost_in_second - wear.lost_in_first)).clip(-1, 1),
    )


def _impressions_in(image: Image) -> dict[Box, Impression]:
    return {box: Impression.of(cropped(image, box)) for box in illustrations_in(image)}
