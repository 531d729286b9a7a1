"""What a picture's colours mean."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont

from napari_craquelure.imaging.display import Limits
from napari_craquelure.imaging.image import Image

_TEXT_PX = 12
_ROW_PX = 18
_BAR_PX = 90
_GAP_PX = 6
_LONGEST_LABEL = 40  # letters
_BACKGROUND = 20, 20, 20, 215
_INK = 255, 255, 255, 255


@dataclass(frozen=True, eq=False)
class Key:
    """One row of a legend: a colour bar between two values, or a plain swatch."""

    label: str
    colours: np.ndarray  # (N, 3) uint8
    limits: Limits | None = None


@dataclass(frozen=True, eq=False, repr=False)
class _ImageWithLegend(Image):
    legend: tuple[Key, ...] = ()


def with_legend(image: Image, legend: Sequence[Key]) -> Image:
    return _ImageWithLegend(**{field.name: getattr(image, field.name) for field in fields(Image)}, legend=tuple(legend))


def legend_of(image: Image) -> tuple[Key, ...]:
    return image.legend if isinstance(image, _ImageWithLegend) else ()


def draw_legend(legend: Sequence[Key], scale: float = 1.0) -> np.ndarray:
    """(H, W, 4) uint8, for a corner of the picture. At a `scale` of 1 its text is 12 pixels high."""
    import matplotlib  # slow to import, and only wanted for its font

    text, row, bar, gap = (max(1, round(size * scale)) for size in (_TEXT_PX, _ROW_PX, _BAR_PX, _GAP_PX))
    font = PIL.ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), text)
    words = [_words(key) for key in legend]
    label_width, low_width, high_width = (
        int(max((font.getlength(one[column]) for one in words), default=0)) for column in range(3)
    )
    bar = bar if any(key.limits for key in legend) else row
    bar_left = label_width + low_width + 3 * gap
    canvas = PIL.Image.new("RGBA", (bar_left + bar + high_width + 2 * gap, row * len(legend) + gap), _BACKGROUND)
    pen = PIL.ImageDraw.Draw(canvas)
    for index, (key, (label, low, high)) in enumerate(zip(legend, words, strict=True)):
        middle = gap // 2 + row * index + row // 2
        pen.text((gap, middle), label, _INK, font, "lm")
        pen.text((bar_left - gap // 2, middle), low, _INK, font, "rm")
        pen.text((bar_left + bar + gap // 2, middle), high, _INK, font, "lm")
        canvas.paste(PIL.Image.fromarray(key.colours[None]).resize((bar, text)), (bar_left, middle - text // 2))
    return np.array(canvas)


def _words(key: Key) -> tuple[str, str, str]:
    label = " ".join(key.label.split())
    if len(label) > _LONGEST_LABEL:
        label = "…" + label[1 - _LONGEST_LABEL :]  # a band's name comes last
    if key.limits is None:
        return label, "", ""
    low, high = (f"{limit:.5g}" if abs(limit) >= 1000 else f"{limit:.3g}" for limit in key.limits)
    return label, low, high
