"""How a figure is laid out for print."""

from collections.abc import Sequence
from dataclasses import dataclass

from napari_craquelure.errors import CraquelureError

WIDTHS_MM = 30, 1000
DPIS = 72, 1200


@dataclass(frozen=True)
class FigureOptions:
    """The figure has exactly this width, and its height follows. Text is 8 points high at any width.

    Args:
        width_mm: On paper.
        dpi: The resolution of the pictures.
        columns: By default up to three, or as many as there are rows.
        captions: In the panes' order. Where one is empty or missing, the picture's name is used.
        letters: (a), (b), (c), if there are several panes.
        findings: Draw what was marked.
        locator: Add an inset of the whole painting, which marks the region.

    >>> cq.FigureOptions(width_mm=85, dpi=600, captions=["Visible light", "X-radiograph"], locator=True)
    """

    width_mm: float = 170
    dpi: int = 300
    columns: int | None = None
    captions: Sequence[str] = ()
    letters: bool = True
    findings: bool = True
    locator: bool = False

    def __post_init__(self) -> None:
        if not WIDTHS_MM[0] <= self.width_mm <= WIDTHS_MM[1]:
            raise CraquelureError("A figure's width must be from {} to {} mm.".format(*WIDTHS_MM))
        if not DPIS[0] <= self.dpi <= DPIS[1]:
            raise CraquelureError("A figure's resolution must be from {} to {} dpi.".format(*DPIS))
        if self.columns is not None and self.columns < 1:
            raise CraquelureError("A figure needs one or more columns.")
        if isinstance(self.captions, str):
            raise CraquelureError("Give the captions as a list, with one for each pane.")
