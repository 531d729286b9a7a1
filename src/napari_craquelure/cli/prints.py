"""Commands for printed sheets."""

from pathlib import Path
from typing import Annotated

import typer

import napari_craquelure as cq
from napari_craquelure.cli.conventions import OutputFolder, report_skipped, working
from napari_craquelure.io.files import check_destination, make_folder

app = typer.Typer(help="Find woodcuts, and sort them by subject, motif, block and wear.", no_args_is_help=True)


@app.command()
def find(page: Annotated[Path, typer.Argument(help="A scanned page.")]) -> None:
    """Print each illustration's top, left, bottom and right."""
    for box in cq.prints.find_illustrations(page):
        print(*box)


@app.command()
def compare(
    first: Annotated[Path, typer.Argument(help="One illustration, or a page.")],
    second: Annotated[Path, typer.Argument(help="Another of the same design.")],
    figure: Annotated[Path | None, typer.Option(help="Also draw their differences and wear: .png or .pdf.")] = None,
) -> None:
    """Say whether one block printed both, and which is less worn."""
    if figure:
        check_destination(figure, (first, second), (".png", ".pdf"))
    comparison = cq.prints.compare_impressions(first, second)
    if figure:
        cq.write_figure(figure, comparison.pictures())
    print(comparison)


@app.command()
def census(
    folder: Annotated[Path, typer.Argument(help="The folder of pages, or one book as a PDF or a TIFF.")],
    output: OutputFolder,
    boxes: Annotated[
        Path | None, typer.Option(help="Your own boxes for some pages, laid out as illustrations.csv.")
    ] = None,
    cropped: Annotated[bool, typer.Option("--cropped", help="Each image is one illustration already.")] = False,
    subjects: Annotated[
        bool, typer.Option(help="Group by subject, with a model of 813 MB that is fetched once.")
    ] = True,
    model: Annotated[Path | None, typer.Option(help="A folder that holds the subject model, to work offline.")] = None,
) -> None:
    """Count the sheets, illustrations, subjects, motifs and blocks, and write a table and a gallery."""
    make_folder(output)
    with working() as progress:
        given = cq.prints.read_boxes(boxes) if boxes else None
        found = cq.prints.take_census(
            folder, given, cropped_already=cropped, subjects=subjects, model=model, progress=progress
        )
    report_skipped(found.unreadable)
    gallery = cq.prints.write_census(output, found, [boxes] if boxes else [])
    print(f"{found}\nThe gallery is {gallery}")
