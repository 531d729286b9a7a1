"""Join the tiles of an image from a server that follows the IIIF Image API, version 2 or 3."""

import math
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
from pydantic import BaseModel, Field, PositiveInt, ValidationError

from napari_craquelure.imaging.image import Image, Shape
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.progress import Progress

_LARGEST_PIXELS = 1_000_000_000
_MOST_TILES = 20_000
_SIDE_WITHOUT_TILES = 2048


class _Tiles(BaseModel):
    width: PositiveInt
    height: PositiveInt | None = None


class _Limits(BaseModel):
    max_width: PositiveInt | None = Field(None, alias="maxWidth")
    max_height: PositiveInt | None = Field(None, alias="maxHeight")
    max_area: PositiveInt | None = Field(None, alias="maxArea")


class _Information(_Limits):
    context: str | list[str] = Field(alias="@context")
    width: PositiveInt
    height: PositiveInt
    tiles: list[_Tiles] = []
    profile: str | list[str | _Limits] = ""  # version 2 has its limits here

    @property
    def is_version_2(self) -> bool:
        return "/image/2/" in str(self.context)

    @property
    def tile_size(self) -> Shape:
        if self.tiles:
            return self.tiles[0].height or self.tiles[0].width, self.tiles[0].width
        if "level0" in str(self.profile):  # such a server cuts nothing out
            return self.height, self.width
        stated = [limits for limits in (self, *self.profile) if isinstance(limits, _Limits)]
        sides = [side for one in stated for side in (one.max_width, one.max_height, math.isqrt(one.max_area or 0))]
        side = min([_SIDE_WITHOUT_TILES, *filter(None, sides)])
        return side, side

    def boxes(self) -> Iterator[Box]:
        rows, columns = self.tile_size
        for top, left in product(range(0, self.height, rows), range(0, self.width, columns)):
            yield Box(top, left, min(top + rows, self.height), min(left + columns, self.width))

    def request(self, box: Box) -> str:
        """In its canonical form, as a server of plain files knows no other."""
        rows, columns = box.shape
        if box.shape == (self.height, self.width):
            return f"full/{'full' if self.is_version_2 else 'max'}/0/default.jpg"
        return f"{box.left},{box.top},{columns},{rows}/{columns},{'' if self.is_version_2 else rows}/0/default.jpg"


def join_tiles(information: bytes, fetch: Callable[[str], Image], progress: Progress) -> Image:
    """At full resolution. `information` is its info.json, and `fetch` gets what lies at a path beside that."""
    try:
        facts = _Information.model_validate_json(information)
        is_image = "iiif.io/api/image/" in str(facts.context)
    except ValidationError:
        is_image = False
    if not is_image:
        raise ValueError("it does not describe one IIIF image; give the address that ends in info.json")
    size = facts.height, facts.width
    count = math.prod(-(-side // tile) for side, tile in zip(size, facts.tile_size, strict=True))
    if math.prod(size) > _LARGEST_PIXELS or count > _MOST_TILES:
        raise ValueError(f"it has more than {_LARGEST_PIXELS // 10**6} million pixels, or {_MOST_TILES} tiles")
    pixels = np.empty((*size, 3), np.uint8)
    is_colour = False
    profile = None
    for done, box in enumerate(facts.boxes()):
        progress(done / count, "Downloading")
        tile = fetch(facts.request(box))
        if tile.size != box.shape or tile.dtype != np.uint8:
            raise ValueError("the server does not give it at full resolution")
        pixels[box.slices] = np.atleast_3d(tile)[..., :3]
        is_colour |= tile.rgb
        profile = profile or tile.icc_profile
    return Image((pixels if is_colour else pixels[..., 0].copy(),), rgb=is_colour, icc_profile=profile)
