"""The commands that read aligned images."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import napari_craquelure as cq
from napari_craquelure.cli.conventions import Compress, OutputImage, working
from napari_craquelure.io.files import check_destination
from napari_craquelure.io.suffixes import check_output
from napari_craquelure.progress import Progress, part

if TYPE_CHECKING:
    from napari_craquelure.imaging.image import Image
    from napari_craquelure.registration.result import Registration

app = typer.Typer(help="Find what is hidden or has changed, and suppress a weave or a cradle.", no_args_is_help=True)

Band = Annotated[str | None, typer.Option(help="Of a cube: the band's name or wavelength, such as Pb or 'band 3'.")]
Removed = Annotated[Path | None, typer.Option(help="Also write a picture of what was taken away.")]
Record = Annotated[Path | None, typer.Option(help="Use this saved registration, instead of registering the images.")]
Aligned = Annotated[bool, typer.Option("--aligned", help="The images are aligned already.")]


@app.command()
def weave(
    image: Annotated[Path, typer.Argument(help="An X-ray of a canvas.")],
    output: OutputImage,
    removed: Removed = None,
    band: Band = None,
    compress: Compress = False,
) -> None:
    """Suppress the threads of a canvas, and keep cracks and brushwork."""
    _check([output, removed], [image])
    with working() as progress:
        result = cq.analysis.suppress_weave(_read(image, band), progress=part(progress, 0, 0.1))
        _write({output: result, removed: result.removed}, compress, part(progress, 0.1, 1))
    print(result.summary)


@app.command()
def cradle(
    image: Annotated[Path, typer.Argument(help="An X-ray, in which wood is light.")],
    output: OutputImage,
    removed: Removed = None,
    member: Annotated[
        list[str] | None,
        typer.Option(metavar="'X,Y X,Y X,Y X,Y'", help="A bar's corners. Repeat it, to use these and not search."),
    ] = None,
    band: Band = None,
    compress: Compress = False,
) -> None:
    """Suppress the bars of a cradle or a stretcher, and list them so that they can be corrected."""
    _check([output, removed], [image])
    members = [_corners(text) for text in member] if member else None
    with working() as progress:
        result = cq.analysis.suppress_cradle(_read(image, band), members, progress=part(progress, 0, 0.3))
        _write({output: result, removed: result.removed}, compress, part(progress, 0.3, 1))
    print(result.summary)
    for corners in result.members:
        print('--member="{}"'.format(" ".join(f"{column:.0f},{row:.0f}" for row, column in corners)))


@app.command()
def unexplained(
    technical: Annotated[Path, typer.Argument(help="An infrared image, an X-ray or an element map.")],
    visible: Annotated[Path, typer.Argument(help="The photograph, on whose pixels the result lies.")],
    output: OutputImage,
    record: Record = None,
    aligned: Aligned = False,
    band: Band = None,
    compress: Compress = False,
) -> None:
    """Take from a technical image what the photograph explains, to leave underdrawing, pentimenti and losses."""
    _check([output], [technical, visible, record])
    with working() as progress:
        photograph = cq.read_image(visible)
        moved, results = _align(photograph, _read(technical, band), record, aligned, part(progress, 0, 0.3))
        result = cq.analysis.unexplained(moved, photograph, progress=part(progress, 0.3, 0.4))
        cq.write_image(output, result, compress=compress, progress=part(progress, 0.4, 1))
    for registration in results:
        print(registration.quality)


@app.command()
def changes(
    before: Annotated[Path, typer.Argument(help="The earlier photograph.")],
    after: Annotated[Path, typer.Argument(help="The later one, on whose pixels the results lie.")],
    output: OutputImage,
    regions: Annotated[Path | None, typer.Option(help="Also list the changed places in this CSV.")] = None,
    signed_map: Annotated[
        Path | None, typer.Option("--map", help="Also write the signed values: .tif or .zarr.")
    ] = None,
    record: Record = None,
    aligned: Aligned = False,
    compress: Compress = False,
) -> None:
    """Show what has changed between two photographs: red is lighter after, and blue is darker."""
    inputs = [path for path in (before, after, record) if path]
    _check([output, signed_map], [*inputs])
    if regions:
        check_destination(regions, inputs, (".csv",))
    with working() as progress:
        later = cq.read_image(after)
        earlier, results = _align(later, cq.read_image(before), record, aligned, part(progress, 0, 0.2))
        found = cq.analysis.changes(earlier, later, results, progress=part(progress, 0.2, 0.25))
        found.find_regions(part(progress, 0.25, 0.6))
        _write({output: found.picture, signed_map: found.map}, compress, part(progress, 0.6, 1))
        if regions:
            found.write_regions(regions)
    for registration in results:
        print(registration.quality)
    print(found.summary)


@app.command()
def composite(
    images: Annotated[list[Path], typer.Argument(help="Three aligned images, for red, green and blue; or one cube.")],
    output: OutputImage,
    bands: Annotated[
        tuple[str, str, str] | None, typer.Option(help="Of a cube: the bands' names or wavelengths.")
    ] = None,
    figure: Annotated[
        Path | None, typer.Option(help="Also write a figure with the legend: .png, .pdf or .svg.")
    ] = None,
    compress: Compress = False,
) -> None:
    """Show three images or bands as red, green and blue."""
    if len(images) != (1 if bands else 3):
        raise typer.BadParameter("Give three images, or one cube and --bands.")
    _check([output], [*images], others=[figure])
    with working() as progress:
        read = [cq.read_image(path) for path in images]
        result = cq.analysis.composite(*([cq.analysis.band(read[0], name) for name in bands] if bands else read))
        if figure:
            cq.write_figure(figure, [result])
        cq.write_image(output, result, compress=compress, progress=progress)
    print(result.caption)


@app.command()
def contrast(
    image: Annotated[Path, typer.Argument(help="A grey or colour image.")],
    output: OutputImage,
    band: Band = None,
    compress: Compress = False,
) -> None:
    """Open up shadows and highlights at once."""
    _check([output], [image])
    with working() as progress:
        result = cq.analysis.local_contrast(_read(image, band), progress=part(progress, 0, 0.1))
        cq.write_image(output, result, compress=compress, progress=part(progress, 0.1, 1))


def _check(outputs: list[Path | None], inputs: list[Path | None], others: list[Path | None] | None = None) -> None:
    """`outputs` are images, and `others` any further files to write."""
    for path in filter(None, outputs):
        check_output(path, filter(None, inputs))
    written = [path.resolve() for path in outputs + (others or []) if path]
    if len(set(written)) < len(written):
        raise typer.BadParameter("Each output needs a name of its own.")


def _read(path: Path, band: str | None) -> Image:
    return cq.analysis.band(path, band) if band else cq.read_image(path)


def _corners(text: str) -> list[tuple[float, float]]:
    try:
        numbers = [float(number) for number in text.replace(",", " ").split()]
        return list(zip(numbers[1::2], numbers[::2], strict=True))
    except ValueError as error:
        raise typer.BadParameter(f"{text!r} is not four corners, each as X,Y.", param_hint="--member") from error


def _align(
    reference: Image, moving: Image, record: Path | None, aligned: bool, progress: Progress
) -> tuple[Image, list[Registration]]:
    if aligned and record:
        raise typer.BadParameter("Give --aligned or --record, but not both.")
    if aligned:
        return moving, []
    result = cq.load_registration(record) if record else cq.register(reference, moving, progress=progress)
    return cq.warp(moving, result), [result]


def _write(images: dict[Path | None, Image | None], compress: bool, progress: Progress) -> None:
    wanted = [(path, image) for path, image in images.items() if path and image is not None]
    for index, (path, image) in enumerate(wanted):
        share = part(progress, index / len(wanted), (index + 1) / len(wanted))
        cq.write_image(path, image, compress=compress, progress=share)
