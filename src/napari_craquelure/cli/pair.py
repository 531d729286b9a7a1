"""Commands for one pair of images."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

import napari_craquelure as cq
from napari_craquelure.cli.conventions import (
    Compress,
    Mask,
    OutputImage,
    OutputInterpolation,
    OutputResolution,
    PixelSize,
    Scheduler,
    importing,
    tiles_in_parallel,
    with_options,
    working,
)
from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.scale import describe
from napari_craquelure.io.files import check_destination
from napari_craquelure.io.outputs import claim
from napari_craquelure.io.suffixes import check_output, format_of
from napari_craquelure.progress import part
from napari_craquelure.registration.options import Options


@with_options
def register(
    reference: Annotated[Path, typer.Argument(help="The image that stays as it is, usually the photograph.")],
    moving: Annotated[Path, typer.Argument(help="The image to bring into line.")],
    output: OutputImage,
    options: Options,
    record: Annotated[Path | None, typer.Option(help="Also save the registration, as JSON, to apply it later.")] = None,
    resolution: OutputResolution = "reference",
    interpolation: OutputInterpolation = "cubic",
    compress: Compress = False,
    reference_mask: Mask = None,
    moving_mask: Mask = None,
    landmarks: Annotated[Path | None, typer.Option(help="Rough landmarks to start from, as BigWarp's CSV.")] = None,
    pins: Annotated[Path | None, typer.Option(help="Pairs that the result must obey, as BigWarp's CSV.")] = None,
    join: Annotated[
        list[str] | None, typer.Option(metavar="X,Y,X,Y", help="A join between planks, in the reference. Repeatable.")
    ] = None,
    within: Annotated[
        str | None, typer.Option(metavar="X,Y,X,Y,X,Y", help="Use only what is inside this outline in the reference.")
    ] = None,
    error_map: Annotated[Path | None, typer.Option(help="Also write the error bound, in reference pixels.")] = None,
    pixel_size: PixelSize = None,
    scheduler: Scheduler = None,
) -> None:
    """Register one image to another, write the result, and say how far it can be trusted."""
    named = [reference, moving, reference_mask, moving_mask, landmarks, pins, options.weights]
    inputs = [path for path in named if path]
    check_output(output, inputs)
    if record:
        check_destination(record, inputs, (".json",))
    if error_map:
        check_destination(error_map, inputs, (".tif", ".tiff"))
        if error_map.resolve() == output.resolve():
            raise typer.BadParameter("The image and its error map need different names.")
    joins = [_points(text, "--join") for text in join or []]
    outline = _points(within, "--within") if within else None
    with working(scheduler) as progress:
        progress(0, "Reading the images")
        first, second = _read_while_importing(reference, moving)
        if pixel_size is not None:
            first = first.with_scale(pixel_size)
        result = cq.register(
            first,
            second,
            options,
            reference_mask=reference_mask,
            moving_mask=moving_mask,
            within=outline,
            landmarks=cq.read_landmarks(landmarks) if landmarks else None,
            joins=joins,
            pins=cq.read_landmarks(pins) if pins else None,
            progress=part(progress, 0, 0.6),
        )
        warped = cq.warp(second, result, resolution=resolution, interpolation=interpolation)
        with tiles_in_parallel():
            cq.write_image(output, warped, compress=compress, progress=part(progress, 0.6, 1))
        if record:
            cq.save_registration(record, result)
        if error_map:
            from napari_craquelure.registration.warping import error_image  # slow to import

            cq.write_image(error_map, error_image(result), compress=True)
    print(result.quality)
    if scale := describe(result.pixel_size):
        print(f"The reference has {scale}.")


def _read_while_importing(*paths: Path) -> list[cq.Image]:
    """Decoding leaves Python free to import PyTorch meanwhile, which takes longer than all the rest."""
    with importing(), ThreadPoolExecutor(1) as reader:
        from napari_craquelure.io.dispatch import import_reader

        with suppress(OSError, ValueError, CraquelureError):  # reading says what is wrong
            for path in paths:
                import_reader(format_of(path))  # here, as two threads that import one library can trip each other
        images = [reader.submit(cq.read_image, path) for path in paths]
        if all(path.exists() for path in paths):  # a mistyped name is told at once
            import napari_craquelure.registration.automatic  # noqa: F401
    return [image.result() for image in images]


def _points(text: str, flag: str) -> list[tuple[float, float]]:
    """From x, y, x, y and so on, to (row, column)."""
    try:
        numbers = [float(number) for number in text.split(",")]
        return list(zip(numbers[1::2], numbers[::2], strict=True))
    except ValueError as error:
        raise typer.BadParameter("Give x and y of each point, split by commas.", param_hint=flag) from error


def apply(
    record: Annotated[Path, typer.Argument(help="A saved registration.")],
    image: Annotated[Path, typer.Argument(help="A cube, a band or labels, on the moving image's grid.")],
    output: OutputImage,
    inverse: Annotated[
        bool, typer.Option("--inverse", help="Go from the reference's grid to the moving image's.")
    ] = False,
    labels: Annotated[bool, typer.Option("--labels", help="Never mix values.")] = False,
    resolution: OutputResolution = "reference",
    interpolation: OutputInterpolation = "cubic",
    compress: Compress = False,
    scheduler: Scheduler = None,
) -> None:
    """Apply a saved registration to another image."""
    check_output(output, (record, image))
    with working(scheduler) as progress:
        with importing():
            result = cq.load_registration(record)
            warped = cq.warp(
                image, result, resolution=resolution, inverse=inverse, labels=labels, interpolation=interpolation
            )
        with tiles_in_parallel():
            cq.write_image(output, warped, compress=compress, progress=progress)


def sample(folder: Annotated[Path, typer.Argument(help="Where to put the four images.")]) -> None:
    """Write a generated painting in visible light, infrared, UV and X-rays, to try things on."""
    for name, image in cq.sample_images().items():
        outputs = claim(folder, [f"generated_{name}.tif"], ["sample"])
        with outputs.writing() as (draft,):
            cq.write_image(draft, image)
        print(*outputs.paths)
