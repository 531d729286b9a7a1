"""Commands for a folder of images."""

from pathlib import Path
from typing import Annotated

import typer

import napari_craquelure as cq
from napari_craquelure.cli.conventions import Column, OutputTable, report_skipped, working
from napari_craquelure.io.files import check_destination
from napari_craquelure.progress import Progress, part

app = typer.Typer(help="Search a folder by image, and find duplicates in it.", no_args_is_help=True)
Folder = Annotated[Path, typer.Argument(help="The folder of images; or an index, to use it as it is.")]
Index = Annotated[Path | None, typer.Option(help="Where to keep the folder's index. By default, in your cache folder.")]
Catalogue = Annotated[Path | None, typer.Option(help="A CSV with a row for each file.")]


@app.command()
def index(folder: Folder, index: Index = None) -> None:
    """Index a folder, or bring its index up to date. Run it again to go on after an interruption."""
    with working() as progress:
        collection = _open_collection(folder, index, None, progress)
        collection.upgrade(progress=progress)
    print(f"{len(collection)} images are indexed in {collection.store.path}")


@app.command()
def search(
    folder: Folder,
    query: Annotated[str, typer.Argument(help="An image file, or a URL.")],
    index: Index = None,
    catalogue: Catalogue = None,
    region: Annotated[
        tuple[int, int, int, int] | None, typer.Option(metavar="TOP LEFT BOTTOM RIGHT", help="Look for this part only.")
    ] = None,
    count: Annotated[int, typer.Option(min=1, max=1000, help="The most hits to list.")] = 10,
) -> None:
    """List the images that show what the query shows, and then look-alikes. Exits with 1 if there are neither."""
    with working() as progress:
        hits = _open_collection(folder, index, catalogue, progress).search(
            query, region, count=count, progress=progress
        )
    for hit in hits:
        record = (f"{name}: {value}" for name, value in hit.record.items())
        print(f"{hit.score:.0f}", hit.path, "sure" if hit.sure else "look-alike", *record, sep="\t")
    if not hits:
        raise cq.CraquelureError("Nothing in this collection matches.")


@app.command()
def audit(
    folder: Folder, output: OutputTable, index: Index = None, catalogue: Catalogue = None, column: Column = None
) -> None:
    """List exact duplicates, close-ups and candidates that don't share an object id in the catalogue."""
    check_destination(output, filter(None, (catalogue, index)), (".csv",))
    with working() as progress:
        collection = _open_collection(folder, index, catalogue, part(progress, 0, 0.3))
        found = cq.collection.find_duplicates(collection, column, progress=part(progress, 0.3, 1))
    cq.collection.write_duplicates(output, found, collection)
    print(f"Pairs found: {len(found)}. They are listed in {output}")


def _open_collection(
    folder: Path, index: Path | None, catalogue: Path | None, progress: Progress
) -> cq.collection.Collection:
    if folder.is_file():
        return cq.collection.Collection(folder, catalogue)
    collection = cq.collection.Collection.build(folder, index, catalogue, progress=progress)
    report_skipped(collection.unreadable)
    return collection
