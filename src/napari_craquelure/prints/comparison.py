"""Two impressions, side by side."""

from dataclasses import dataclass, field

import numpy as np

from napari_craquelure.errors import RegistrationError
from napari_craquelure.imaging.image import Image
from napari_craquelure.io.images import ImageLike, as_image
from napari_craquelure.prints.blocks import chance_of_one_block, only_in
from napari_craquelure.prints.impressions import Impression, ink_in_line, match_impressions
from napari_craquelure.prints.wear import Order, earlier_of, losses


@dataclass(frozen=True, eq=False)
class Comparison:
    """The pictures run from 0 to 1, and cover the first impression, perhaps at a smaller size."""

    probability: float  # that one block printed both
    earlier: Order
    only_in_first: np.ndarray = field(repr=False)
    only_in_second: np.ndarray = field(repr=False)
    shared: np.ndarray = field(repr=False)
    wear: np.ndarray = field(repr=False)  # above 0 where the second has lost a piece, below 0 where the first has

    @property
    def same_block(self) -> bool:
        return self.probability > 0.5

    def pictures(self) -> list[Image]:
        """Both one-sided differences, and for one block the wear, on top of the ink that the two share."""
        paper = 1 - 0.25 * self.shared[..., None]
        wear = (
            paper
            * (1 - self.wear.clip(0)[..., None] * [0, 1, 1])
            * (1 + self.wear.clip(max=0)[..., None] * [1, 0.6, 0])
        )
        pictures = {"only in the first": 1 - self.only_in_first, "only in the second": 1 - self.only_in_second}
        pictures |= {"lost in the second (red), the first (blue)": wear} if self.same_block else {}
        return [Image((np.rint(255 * one).astype(np.uint8),), name, one.ndim == 3) for name, one in pictures.items()]

    def __str__(self) -> str:
        if not self.same_block:
            return "Different blocks: one is a copy of the other, or both of a third."
        order = "Their order is undecided" if self.earlier == "undecided" else f"The {self.earlier} is less worn"
        return f"The same block{'' if self.probability > 0.9 else ', probably'}. {order}."


def compare_impressions(first: ImageLike, second: ImageLike) -> Comparison:
    """Each image shows one illustration. Raises `RegistrationError` if they don't have the same design."""
    one, other = Impression.of(as_image(first)), Impression.of(as_image(second))
    if (match := match_impressions(one, other)) is None:
        raise RegistrationError("These two illustrations don't have the same design.")
    here = one.ink
    there = ink_in_line(match, other.ink, here.shape)
    probability, lost = chance_of_one_block(match, here, there), (losses(there, here), losses(here, there))
    earlier = earlier_of(*lost) if probability > 0.5 else "undecided"
    shared, wear = np.nan_to_num(np.minimum(here, there)).clip(0, 1), (2 * (lost[1] - lost[0])).clip(-1, 1)
    return Comparison(probability, earlier, only_in(here, there), only_in(there, here), shared, wear)
