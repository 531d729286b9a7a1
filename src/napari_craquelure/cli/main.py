"""The `napari-craquelure` command."""

import atexit
import gc
import io
import logging
import sys
from typing import Annotated

import typer

from napari_craquelure.cli import analysis, campaign, collection, colour, export, pair, prints, shapes
from napari_craquelure.errors import CraquelureError
from napari_craquelure.features.device_setting import Device, use_device

app = typer.Typer(
    help="Align photographs, infrared, UV and X-ray images of paintings.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (pair.register, pair.apply, campaign.batch, campaign.mosaic, campaign.evaluate, pair.sample):
    app.command()(command)
app.add_typer(analysis.app, name="analysis")
app.add_typer(export.app, name="export")
for name, group in {"collection": collection.app, "prints": prints.app, "shapes": shapes.app}.items():
    app.add_typer(group, name=name, rich_help_panel="Study tools")
app.command(rich_help_panel="Study tools")(colour.colour)


@app.callback()
def _settings(
    device: Annotated[Device | None, typer.Option(help="Where networks run, for any command.")] = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Say what each stage finds.")] = False,
) -> None:
    if verbose:
        logging.basicConfig(format="%(name)s: %(message)s")
        logging.getLogger("napari_craquelure").setLevel(logging.DEBUG)
    if device:
        use_device(device)


def main() -> None:
    """Run the command line, and report any failure as one sentence."""
    atexit.register(gc.freeze)  # or Python spends its last half second searching PyTorch for garbage
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # what matters comes back as an error of ours
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a file's name may not fit the terminal's code page
    try:
        app()
    except CraquelureError as error:
        sys.exit(str(error))
    except OSError as error:  # a name that the system refuses, wherever it is first used
        sys.exit(f"Can't use {error.filename or 'a file'}: {error.strerror or error}.")
