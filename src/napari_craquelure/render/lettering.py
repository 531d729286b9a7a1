"""Users' words in figures: in any script that this computer has a font for, and wrapped to fit."""

import textwrap
from collections.abc import Iterable
from contextlib import suppress

from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.textpath import text_to_path

_FAMILY = "DejaVu Sans"  # comes with matplotlib
_REGULAR = 400  # a font's weight


def font_for(texts: Iterable[str], points: float) -> FontProperties:
    """With the installed fonts to fall back on that these texts need."""
    families = [_FAMILY]
    letters = {ord(letter) for text in texts for letter in text if letter.isprintable()}
    missing = letters - get_font(findfont(_FAMILY)).get_charmap().keys()
    regular = {font.name for font in fontManager.ttflist if (font.style, font.weight) == ("normal", _REGULAR)}
    # "Last Resort" has a box for every letter. Sans serifs come first, since they match.
    for family in sorted(regular, key=lambda name: ("Sans" not in name, name)):
        if missing and not family.startswith("Last Resort"):
            with suppress(OSError, RuntimeError, ValueError):  # a font that has gone, or can't be read
                file = findfont(FontProperties(family=[family]), fallback_to_default=False)
                if found := missing & get_font(file).get_charmap().keys():
                    families.append(family)
                    missing -= found
    return FontProperties(family=families, size=points)


def width_of(text: str, font: FontProperties) -> float:
    """Of its longest line, in points."""
    lines = filter(None, text.splitlines())
    return max((text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] for line in lines), default=0)


def wrap(text: str, font: FontProperties, points: float) -> str:
    """With line breaks, so that it is no wider than this."""
    letters = max(1, len(text))
    while True:
        wrapped = "\n".join(textwrap.fill(line, letters) for line in text.splitlines())
        width = width_of(wrapped, font)
        if width <= points or letters == 1:
            return wrapped
        letters = max(1, min(letters - 1, int(max(map(len, wrapped.splitlines())) * points / width)))
