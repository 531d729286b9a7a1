"""The commands that hand an examination on."""

from pathlib import Path
from typing import Annotated

import typer

import napari_craquelure as cq
from napari_craquelure.cli.conventions import working

app = typer.Typer(help="Export an examination as layers, a web page, a dossier or a figure.", no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(metavar="EXAMINATION", help="An examination's folder, or a batch's.")]
Painting = Annotated[str | None, typer.Option(help="Which reference, if a batch's folder has several.")]


@app.command()
def web(
    folder: Folder,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")],
    title: Annotated[str | None, typer.Option(help="Of the page, if not the examination's name.")] = None,
    address: Annotated[
        str | None, typer.Option(metavar="URL", help="Where the folder will be published, for other IIIF viewers.")
    ] = None,
    painting: Painting = None,
) -> None:
    """Write a page with deep zoom that opens in any browser, with IIIF tiles and a manifest."""
    with working() as progress:
        examination = cq.Examination.open(folder, painting=painting)
        page = cq.export_web(output, examination, title=title, address=address, progress=progress)
    typer.echo(f"Saved {page}.")
