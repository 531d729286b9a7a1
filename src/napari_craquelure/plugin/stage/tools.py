"""What the left mouse button does when it draws. A tool only gathers points, and hands them on when it has enough."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import shapely

from napari_craquelure.examination.regions import rings_of, stroke
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.stage.marks import REACH, Mark

_SLIP = 4  # px that the mouse may move during a click
_FREEHAND_TOLERANCE = 0.5  # px on the screen


class Spot(NamedTuple):
    point: np.ndarray  # in the pane's frame
    pane: int
    zoom: float

    def is_near(self, other: Spot, screen_px: float = _SLIP) -> bool:
        return self.pane == other.pane and bool(np.linalg.norm(self.point - other.point) * self.zoom < screen_px)


class Tool:
    def __init__(self, colour: str = "#ffffff"):
        self.colour = colour
        self.spots: list[Spot] = []

    def press(self, spot: Spot) -> None: ...

    def drag(self, spot: Spot) -> None: ...

    def release(self, spot: Spot) -> None: ...

    def finish(self) -> None:
        """On a double click or Enter."""

    def sketch(self, pointer: Spot | None) -> list[Mark]:
        return []

    def _take(self) -> list[Spot]:
        spots = self.spots
        self.spots = []
        return spots


class Click(Tool):
    def __init__(self, done: Callable[[Spot], object]):
        super().__init__()
        self._done = done

    def press(self, spot: Spot) -> None:
        self._done(spot)


class Span(Tool):
    """Two spots, by a drag or by two clicks. They may be in different panes."""

    def __init__(self, done: Callable[[Spot, Spot], object], describe: Callable[[Spot, Spot], str] | None = None):
        super().__init__()
        self._done = done
        self._describe = describe

    def press(self, spot: Spot) -> None:
        self.spots = self.spots or [spot]

    def release(self, spot: Spot) -> None:
        if self.spots and not spot.is_near(self.spots[0]):
            self._done(self._take()[0], spot)

    def sketch(self, pointer: Spot | None) -> list[Mark]:
        if not (self.spots and pointer):
            return []
        label = self._describe(self.spots[0], pointer) if self._describe else ""
        return [Mark("line", [np.array([self.spots[0].point, pointer.point])], self.colour, label)]


class Rectangle(Span):
    def sketch(self, pointer: Spot | None) -> list[Mark]:
        return [Mark("outline", [Box.around(line.rings[0]).corners], self.colour) for line in super().sketch(pointer)]


class Trace(Tool):
    """A line or an outline: in one drag, or click by click up to a double click."""

    def __init__(
        self, done: Callable[[list[Spot]], object], is_closed: bool, colour: str = "#ffffff", is_local: bool = False
    ):
        super().__init__(colour)
        self._done = done
        self._is_closed = is_closed
        self._is_local = is_local  # the panes show different frames, so it stays in the one where it began
        self._presses = 0

    def press(self, spot: Spot) -> None:
        self._presses = self._presses + 1 if self.spots else 1
        if self._is_closed and len(self.spots) >= 3 and spot.is_near(self.spots[0], REACH):
            self.finish()
        elif not (self._is_local and self.spots and spot.pane != self.spots[0].pane):
            self.spots.append(spot)

    def drag(self, spot: Spot) -> None:
        if self.spots and spot.pane == self.spots[-1].pane and not spot.is_near(self.spots[-1]):
            self.spots.append(spot)

    def release(self, spot: Spot) -> None:
        if self._presses == 1 and len(self.spots) > 1:
            if spot.pane != self.spots[0].pane and not (self._is_closed or self._is_local):
                self.spots = [self.spots[0], spot]  # a drag from one pane to another is a straight line
            self.finish()

    def finish(self) -> None:
        fewest = 3 if self._is_closed else 2
        if len(self.spots) >= fewest:
            self._done(self._take())

    def sketch(self, pointer: Spot | None) -> list[Mark]:
        if not self.spots:
            return []
        pane = self.spots[0].pane if self._is_local else None
        spots = [*self.spots, pointer] if pointer and pane in (None, pointer.pane) else self.spots
        return [Mark("line", [points_of(spots)], self.colour, pane=pane)]


class Brush(Tool):
    def __init__(self, done: Callable[[list[Spot], float], object], screen_radius: Callable[[], float], colour: str):
        super().__init__(colour)
        self._done = done
        self._screen_radius = screen_radius

    def press(self, spot: Spot) -> None:
        self.spots = [spot]

    def drag(self, spot: Spot) -> None:
        if self.spots and spot.pane == self.spots[0].pane:
            self.spots.append(spot)

    def release(self, spot: Spot) -> None:
        if spots := self._take():
            self._done(spots, self._screen_radius() / spots[0].zoom)

    def sketch(self, pointer: Spot | None) -> list[Mark]:
        hovered = [pointer] if pointer else []
        spots = self.spots or hovered
        if not spots:
            return []
        return [Mark("area", rings_of(stroke(points_of(spots), self._screen_radius() / spots[0].zoom)), self.colour)]


def points_of(spots: list[Spot]) -> np.ndarray:
    """Without those that lie on a straight stretch."""
    points = np.array([spot.point for spot in spots])
    if len(points) < 4:
        return points
    return np.asarray(shapely.LineString(points).simplify(_FREEHAND_TOLERANCE / spots[0].zoom).coords)
