"""The command for colour transfer."""

from pathlib import Path
from typing import Annotated

import typer

import napari_craquelure as cq
from napari_craquelure.cli.conventions import Compress, Mask, OutputImage, working
from napari_craquelure.colour.choices import Method
from napari_craquelure.io.suffixes import check_output
from napari_craquelure.progress import part


def colour(
    source: Annotated[Path, typer.Argument(help="The image to recolour.")],
    output: OutputImage,
    reference: Annotated[Path | None, typer.Argument(help="The image whose colours it gets.")] = None,
    window: Annotated[
        Path | None, typer.Option(help="To preview a cleaning: black except on the source's cleaned test window.")
    ] = None,
    before: Annotated[Path | None, typer.Option(help="With --window: a photograph from before the test.")] = None,
    method: Annotated[Method, typer.Option(help="How parts of the two are paired.")] = "automatic",
    strength: Annotated[float, typer.Option(min=0, max=1, help="0 changes nothing.")] = 1.0,
    completeness: Annotated[
        float, typer.Option(min=0, max=100, help="More brings in more of a related work's colours.")
    ] = 2.0,
    source_mask: Mask = None,
    reference_mask: Mask = None,
    model_folder: Annotated[Path | None, typer.Option(help="Take the model from here, and download nothing.")] = None,
    compress: Compress = False,
) -> None:
    """Simulate one image in the colours of another, or preview a cleaning from a test window."""
    check_output(output, filter(None, (source, reference, window, before, source_mask, reference_mask)))
    with working() as progress:
        solving = part(progress, 0, 0.7)
        if window and not reference:
            result = cq.colour.preview_cleaning(
                source, window, before, strength=strength, mask=source_mask, progress=solving
            )
        elif reference and not (window or before):
            result = cq.colour.transfer(
                source,
                reference,
                method,
                strength=strength,
                completeness=completeness,
                source_mask=source_mask,
                reference_mask=reference_mask,
                model_folder=model_folder,
                progress=solving,
            )
        else:
            raise typer.BadParameter("Give either a REFERENCE, or --window and perhaps --before.")
        cq.write_image(output, result, compress=compress, progress=part(progress, 0.7, 1))
    print(result.summary)
