"""What a view is made of. Each picture can be shown as layers, and exported as an image."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

from napari.layers import Layer
from qtpy.QtWidgets import QWidget

from napari_craquelure.examination.kinds import Kind
from napari_craquelure.imaging.display import default_limits
from napari_craquelure.imaging.image import Image, Shape
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.compare.subjects import Subject
from napari_craquelure.plugin.layers.images import LayerData
from napari_craquelure.plugin.stage.stage import Reveal
from napari_craquelure.progress import Progress
from napari_craquelure.registration.result import Registration
from napari_craquelure.render import overlays
from napari_craquelure.render.grid import Grid, as_exported
from napari_craquelure.render.legend import Key, legend_of


@dataclass(frozen=True)
class Choice:
    """The state of the workspace's controls. A view of one image shows the second."""

    subjects: list[Subject]
    first: Subject
    second: Subject
    third: Subject
    amount: float  # of the slider, from 0 to 1
    colormap: str
    grey_patch: Box | None
    prepared: Any = None  # what the view's `prepare` gave


@dataclass(frozen=True, eq=False)
class Sheet:
    """One layer of a pane."""

    image: Image
    grid: Grid
    look: dict[str, Any] = field(default_factory=dict)
    linked: Layer | None = None  # the user's layer, whose contrast it shares
    is_slow: bool = False  # its tiles are computed in the background


@dataclass(frozen=True, eq=False)
class Picture:
    title: str
    sheets: list[Sheet]  # from the bottom up
    exported: list[tuple[Image, Grid]]  # in 8 bits as shown, each covering those before where it has data
    subject: Subject  # that whatever is drawn here is seen in
    beneath: Subject | None = None  # the other image of an overlay
    fades: bool = False  # the slider is the top sheet's opacity
    processed: Image | None = None  # it shows this in place of the subject
    stands_in: bool = False  # for a processed picture, while Original is pressed
    legend: tuple[Key, ...] = ()
    extras: list[LayerData] = field(default_factory=list)
    extent: Shape | None = None  # if it is not the frame's

    @property
    def grid(self) -> Grid:
        return self.sheets[-1].grid

    @property
    def result(self) -> Registration | None:
        """That the picture depends on."""
        return self.subject.result or (self.beneath.result if self.beneath else None)


@dataclass(frozen=True, eq=False)
class View:
    pictures: Callable[[Choice], list[Picture]]  # quick, since it runs on the GUI thread
    tip: str
    slider: str = ""
    reveal: Reveal | None = None
    controls: set[str] = field(default_factory=set)
    images: int = 2  # how many the user chooses
    kinds: tuple[Kind, ...] = ()  # that suit as the second image
    amount: float = 0.5  # where the slider starts
    prepare: Callable[[Choice, Progress], Any] | None = None  # runs in a worker, once for each choice of images
    panel: QWidget | None = None  # its own controls

    def inputs(self, choice: Choice) -> object:
        """What `prepare` depends on."""
        chosen = [choice.second, choice.first, choice.third][: self.images] or choice.subjects
        return [(subject, subject.band) for subject in chosen]

    def run_preparation(self, choice: Choice, progress: Progress) -> Prepared:
        """For a worker."""
        inputs = self.inputs(choice)
        value = self.prepare(choice, progress) if self.prepare else None
        self.pictures(replace(choice, prepared=value))
        return Prepared(inputs, value)


class Prepared(NamedTuple):
    inputs: object = None
    value: Any = None


def sheet_of(subject: Subject, **look: Any) -> Sheet:
    layer = subject.layer
    own = {"contrast_limits": layer.contrast_limits, "gamma": layer.gamma, "colormap": layer.colormap}
    return Sheet(subject.own, subject.grid, own | look, layer)


def single(subject: Subject) -> Picture:
    exported = as_exported(subject.shown_on(subject.grid))
    return Picture(
        subject.own.caption, [sheet_of(subject)], [(exported, subject.grid)], subject, legend=legend_of(subject.pixels)
    )


def processed(image: Image, subject: Subject, grid: Grid | None = None, like_original: bool = False) -> Picture:
    """Something computed from a subject. With `like_original` it has the same units, and shares its contrast."""
    grid = grid or subject.frame
    if like_original:
        sheet = replace(sheet_of(subject), image=image, grid=grid, is_slow=True)
        shown = replace(subject.shown_on(subject.grid), image=image)
    else:
        shown = overlays.Shown(image, _limits(image))
        sheet = Sheet(image, grid, {"contrast_limits": shown.limits}, is_slow=True)
    return Picture(
        image.caption, [sheet], [(as_exported(shown), grid)], subject, processed=image, legend=legend_of(image)
    )


# The worker that prepares a view also makes its pictures once, so that the GUI thread finds these ready.
_limits = lru_cache(maxsize=8)(default_limits)
