"""The commands that hand an examination on."""

from pathlib import Path
from typing import Annotated

import typer

import napari_craquelure as cq
from napari_craquelure.cli.conventions import working
from napari_craquelure.render.figure_options import FigureOptions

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


@app.command()
def layers(
    folder: Folder,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write: .psd or .psb.")],
    painting: Painting = None,
) -> None:
    """Write the images and the findings as layers, for Photoshop or GIMP."""
    with working() as progress:
        cq.export_layers(output, cq.Examination.open(folder, painting=painting), progress=progress)
    typer.echo(f"Saved {output}.")


@app.command()
def report(
    folder: Folder,
    output: Annotated[Path, typer.Option("--output", "-o", help="The PDF to write.")],
    painting: Painting = None,
) -> None:
    """Write the dossier: each image with its verdict, the condition map, and each finding."""
    with working() as progress:
        cq.export_report(output, cq.Examination.open(folder, painting=painting), progress=progress)
    typer.echo(f"Saved {output}.")


@app.command()
def figure(
    folder: Folder,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write: .png, .pdf, .svg, .tif or .jpg.")],
    pane: Annotated[
        list[str] | None,
        typer.Option(help="An image's name, or VIEW,FIRST,SECOND. Give it once for each pane. By default: all images."),
    ] = None,
    caption: Annotated[list[str] | None, typer.Option(help="Give it once for each pane, in their order.")] = None,
    region: Annotated[
        tuple[int, int, int, int] | None,
        typer.Option(metavar="TOP LEFT BOTTOM RIGHT", help="The part to show, in the reference's pixels."),
    ] = None,
    width: Annotated[float, typer.Option(metavar="MM", help="In print.")] = FigureOptions.width_mm,
    dpi: Annotated[int, typer.Option(help="In print.")] = FigureOptions.dpi,
    columns: Annotated[int | None, typer.Option(help="How many panes are in a row.")] = None,
    letters: Annotated[bool, typer.Option(help="Letter the panes (a), (b), (c).")] = FigureOptions.letters,
    findings: Annotated[bool, typer.Option(help="Draw the findings.")] = FigureOptions.findings,
    locator: Annotated[bool, typer.Option(help="Add an inset that shows where the region is.")] = FigureOptions.locator,
    painting: Painting = None,
) -> None:
    """Write a figure for a journal."""
    options = FigureOptions(
        width_mm=width,
        dpi=dpi,
        columns=columns,
        captions=tuple(caption or ()),
        letters=letters,
        findings=findings,
        locator=locator,
    )
    with working() as progress:
        examination = cq.Examination.open(folder, painting=painting)
        panes = [text if text in examination.names else tuple(map(str.strip, text.split(","))) for text in pane or ()]
        cq.export_figure(output, examination, panes, region, options=options, progress=progress)
    typer.echo(f"Saved {output}.")
