"""Guides as marks on the two panes, which can be moved and deleted."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from napari_craquelure.examination.manifest import Guides
from napari_craquelure.plugin.stage.marks import Mark

BothGuides = tuple[Guides, Guides]
REFERENCE, MOVING = 0, 1  # index both guides, and the panes
COLOURS = {"landmarks": "#66ff66", "pins": "#ff66ff", "joins": "#4dd2ff", "ignored": "#ff6655", "within": "#ffff66"}


def with_guide(guides: BothGuides, side: int, **changes: Any) -> BothGuides:
    changed = guides[side].but(**changes)
    return (guides[REFERENCE], changed) if side == MOVING else (changed, guides[MOVING])


class GuideMarks:
    def __init__(self, guides: BothGuides, change: Callable[[BothGuides], None]):
        self._guides = guides
        self._change = change

    def __iter__(self) -> Iterator[Mark]:
        for side, own in enumerate(self._guides):
            for index, rings in enumerate(own.ignored):
                arrays = list(map(np.array, rings))
                mark = Mark(
                    "area" if rings[1:] else "outline", arrays, COLOURS["ignored"], "ignored", side, is_hatched=True
                )
                yield self._editable(mark, side, "ignored", index, lambda rings: rings)
        if within := self._guides[REFERENCE].within:
            mark = Mark("outline", [np.array(within)], COLOURS["within"], "kept", REFERENCE, key="within")
            yield replace(mark, reshape=lambda rings: self._keep(rings[0]), remove=partial(self._keep, ()))
        for index, line in enumerate(self._guides[MOVING].joins):
            mark = Mark("line", [np.array(line)], COLOURS["joins"], "join", REFERENCE)
            yield self._editable(mark, MOVING, "joins", index, lambda rings: rings[0])
        for guide, title in (("landmarks", ""), ("pins", "pin ")):
            for index, pair in enumerate(getattr(self._guides[MOVING], guide)):
                for pane, point in enumerate(pair):
                    mark = Mark("point", [np.array([point])], COLOURS[guide], f"{title}{index + 1}", pane)
                    yield self._editable(mark, MOVING, guide, index, partial(_with_end, pair, pane))

    def _editable(
        self, mark: Mark, side: int, guide: str, index: int, stored: Callable[[list[np.ndarray]], object]
    ) -> Mark:
        """`stored` gives the guide's new item from the mark's new rings."""
        items = getattr(self._guides[side], guide)

        def put(*new: object) -> None:
            self._change(with_guide(self._guides, side, **{guide: [*items[:index], *new, *items[index + 1 :]]}))

        return replace(mark, key=(side, guide, index), reshape=lambda rings: put(stored(rings)), remove=put)

    def _keep(self, outline: object) -> None:
        self._change(with_guide(self._guides, REFERENCE, within=outline))


def _with_end(pair: tuple[Any, Any], pane: int, rings: list[np.ndarray]) -> list[Any]:
    return [rings[0][0].tolist() if side == pane else point for side, point in enumerate(pair)]
