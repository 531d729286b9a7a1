"""Guides as marks on the two panes, which can be moved and deleted."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from napari_craquelure.examination.manifest import Guides
from napari_craquelure.plugin.compare.marks import Mark

BothGuides = tuple[Guides, Guides]
"""The reference's, and the moving image's."""

COLOURS = {"landmarks": "#66ff66", "pins": "#ff66ff", "joins": "#4dd2ff", "ignored": "#ff6655", "within": "#ffff66"}


def with_guide(guides: BothGuides, side: int, **changes: Any) -> BothGuides:
    changed = guides[side].but(**changes)
    return (guides[0], changed) if side else (changed, guides[1])


def guide_marks(guides: BothGuides, change: Callable[[BothGuides], None]) -> list[Mark]:
    def put(side: int, guide: str, index: int, *items: object) -> None:
        """With no item, that one goes."""
        old = getattr(guides[side], guide)
        change(with_guide(guides, side, **{guide: [*old[:index], *items, *old[index + 1 :]]}))

    def move_end(guide: str, index: int, pane: int, rings: list[np.ndarray]) -> None:
        pair = list(getattr(guides[1], guide)[index])
        pair[pane] = rings[0][0].tolist()
        put(1, guide, index, pair)

    marks = []
    for side, own in enumerate(guides):
        for index, rings in enumerate(own.ignored):
            edit = partial(put, side, "ignored", index)
            form = "outline" if len(rings) == 1 else "area"
            style = {"pane": side, "is_hatched": True, "key": ("ignored", side, index)}
            marks.append(
                Mark(
                    form, list(map(np.array, rings)), COLOURS["ignored"], "ignored", **style, reshape=edit, remove=edit
                )
            )
    if guides[0].within:
        marks.append(
            Mark(
                "outline",
                [np.array(guides[0].within)],
                COLOURS["within"],
                "kept",
                pane=0,
                key="within",
                reshape=lambda rings: change(with_guide(guides, 0, within=rings[0])),
                remove=lambda: change(with_guide(guides, 0, within=())),
            )
        )
    for index, line in enumerate(guides[1].joins):
        edit = partial(put, 1, "joins", index)
        actions = {"reshape": partial(_with_first, edit), "remove": edit}
        marks.append(Mark("line", [np.array(line)], COLOURS["joins"], "join", pane=0, key=("joins", index), **actions))
    for guide, title in (("landmarks", ""), ("pins", "pin ")):
        for index, pair in enumerate(getattr(guides[1], guide)):
            for pane, point in enumerate(pair):
                actions = {"reshape": partial(move_end, guide, index, pane), "remove": partial(put, 1, guide, index)}
                label = f"{title}{index + 1}"
                marks.append(
                    Mark("point", [np.array([point])], COLOURS[guide], label, pane=pane, key=(guide, index), **actions)
                )
    return marks


def _with_first(use: Callable[[np.ndarray], None], rings: list[np.ndarray]) -> None:
    use(rings[0])
