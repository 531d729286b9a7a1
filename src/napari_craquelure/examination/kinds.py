"""How an image was made."""

import re
from typing import Literal, get_args

Kind = Literal[
    "visible", "infrared", "UV fluorescence", "reflected UV", "X-ray", "raking light", "element map", "other"
]
KINDS: tuple[Kind, ...] = get_args(Kind)

# What studios put in file names, the more particular first.
_WORDS: dict[Kind, str] = {
    "element map": r"(ma ?)?xrf|rfa",
    "reflected UV": r"uvr|ruv|uv refl\w*|reflected (uv|ultraviolet)",
    "UV fluorescence": r"uv[fl]?|uviv?fl?|ultraviol\w+|\w*fluores\w+",
    "X-ray": r"x ?rays?|xrr?|rx|radiogra\w+|r(ö|oe?)ntgen\w*",
    "infrared": r"irr?|irp|nir|swir|infra ?r\w+|\w*refle[ck]togra\w+",
    "raking light": r"rak(ing)?|streiflicht|radente|rasante",
    "visible": r"vis|visible|rgb|normal",
}


def guess_kind(name: str, is_colour: bool = False) -> Kind:
    """From the words in an image's name, or else from whether it is in colour."""
    words = " ".join(re.findall(r"[^\W\d_]+", name.casefold()))
    for kind, pattern in _WORDS.items():
        if re.search(rf"\b({pattern})\b", words):
            return kind
    return "visible" if is_colour else "other"
