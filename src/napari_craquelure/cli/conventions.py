"""What all commands share: the settings, the progress bar, and the cluster."""

import gc
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from napari_craquelure.errors import CraquelureError
from napari_craquelure.features.device_setting import use_device
from napari_craquelure.geometry.choices import Resolution
from napari_craquelure.progress import Progress, silent
from napari_craquelure.registration.options import OPTION_FIELDS, Options
from napari_craquelure.render.choices import Interpolation

OutputImage = Annotated[Path, typer.Option("--output", "-o", help="The image to write: .tif, .zarr, .png or .jpg.")]
OutputFolder = Annotated[Path, typer.Option("--output", "-o", help="The folder for the results.")]
OutputTable = Annotated[Path, typer.Option("--output", "-o", help="The CSV to write.")]
Column = Annotated[str | None, typer.Option(help="The catalogue's column to use, if it has none of the usual names.")]
Mask = Annotated[Path | None, typer.Option(help="An image that is black except on what to ignore, such as a frame.")]
OutputResolution = Annotated[Resolution, typer.Option(help="Whose pixel size the output has.")]
OutputInterpolation = Annotated[Interpolation, typer.Option(help="How values between pixels are found.")]
PixelSize = Annotated[
    float | None, typer.Option(metavar="MM", help="The size of a reference pixel on the object: 25.4 / dpi for a scan.")
]
Compress = Annotated[bool, typer.Option("--compress", help="Write a smaller TIFF, without loss, more slowly.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this dask.distributed cluster.")]


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `options` parameter with one flag for each field of `Options`."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        try:
            options = Options(**{name: arguments.pop(name) for name in OPTION_FIELDS})
        except ValidationError as error:
            problem = error.errors()[0]
            raise typer.BadParameter(problem["msg"], param_hint=f"--{problem['loc'][0]}".replace("_", "-")) from error
        if options.device != "auto":
            use_device(options.device)
        command(options=options, **arguments)

    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "options"]
    flags = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=field.default,
            annotation=Annotated[field.annotation, typer.Option(help=field.description, rich_help_panel="Advanced")],
        )
        for name, field in OPTION_FIELDS.items()
    ]
    run.__dict__["__signature__"] = inspect.Signature(own + flags)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + flags}
    return run


@contextmanager
def working(scheduler: str | None = None) -> Iterator[Progress]:
    """Show a progress bar on a terminal, and use the cluster if there is one."""
    with _progress_bar() if sys.stderr.isatty() else nullcontext(silent) as progress, _cluster(scheduler):
        yield progress


@contextmanager
def importing() -> Iterator[None]:
    """Modules last as long as the program, and searching them for garbage takes a third of their time to load."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.unfreeze()  # the two together make them old, and so seldom searched
        gc.enable()


@contextmanager
def tiles_in_parallel() -> Iterator[None]:
    """Each core draws its own tile, so OpenCV's threads would only compete with them."""
    import cv2

    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)


def report_skipped(problems: Mapping[Path, str]) -> None:
    for problem in problems.values():
        typer.echo(f"Skipped. {problem}", err=True)


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    import rich.console
    import rich.progress

    columns = (
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),
    )
    with rich.progress.Progress(*columns, console=rich.console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda done, activity: bar.update(task, completed=done, description=activity)


def _cluster(address: str | None) -> AbstractContextManager[object]:
    if address is None:
        return nullcontext()
    try:
        from distributed import Client

        return Client(address, timeout=10)
    except ImportError as error:
        raise CraquelureError('A cluster needs one more package: pip install "napari-craquelure[cluster]".') from error
    except (OSError, ValueError) as error:
        raise CraquelureError(f"No dask scheduler answers at {address}.") from error
