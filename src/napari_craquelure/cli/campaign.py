"""Commands for many images."""

from pathlib import Path
from typing import Annotated

import typer

import napari_craquelure as cq
from napari_craquelure.cli.conventions import (
    Compress,
    OutputFolder,
    OutputImage,
    OutputInterpolation,
    OutputResolution,
    Scheduler,
    report_skipped,
    with_options,
    working,
)
from napari_craquelure.io.folders import REGISTERED
from napari_craquelure.io.pair_lists import pairs_in_folders, pairs_with, read_pairs
from napari_craquelure.io.suffixes import TABLES, check_output
from napari_craquelure.progress import part
from napari_craquelure.registration.options import Options

_PAPER_THRESHOLDS = {"mean_error": (1, 3, 5, 7), "max_error": (3, 6, 8, 10)}


@with_options
def batch(
    first: Annotated[
        Path, typer.Argument(help="The reference; or a CSV of pairs; or a folder with a subfolder for each painting.")
    ],
    output: OutputFolder,
    options: Options,
    images: Annotated[
        list[Path] | None, typer.Argument(help="Images, or folders of them, to register to the reference.")
    ] = None,
    reference_name: Annotated[
        str, typer.Option(help="Which image is the reference in each painting's folder.")
    ] = "*vis*",
    resolution: OutputResolution = "reference",
    interpolation: OutputInterpolation = "cubic",
    scheduler: Scheduler = None,
) -> None:
    """Register many images, and write a report. Run it again to go on after an interruption."""
    if not images and not first.is_dir() and first.suffix.lower() not in TABLES:
        raise typer.BadParameter("Name the images to register after the reference.")
    pairs = None
    if images or first.is_dir():
        pairs = pairs_with(first, images) if images else pairs_in_folders(first, reference_name)
        report_skipped({path: why for path, why in pairs.skipped.items() if not _is_result_in(output, path)})
    with working(scheduler) as progress:
        outcomes = cq.register_batch(
            first if pairs is None else pairs,
            output,
            options,
            resolution=resolution,
            interpolation=interpolation,
            progress=progress,
        )
    for outcome in outcomes:
        print(f"{outcome.job.moving.name}: {outcome.quality or outcome.failure}")
        if outcome.quality:
            print(f"Saved as {outcome.job.output.name}. {outcome.note}".strip())
    print(f"The report is {outcomes[0].report}")
    raise typer.Exit(any(outcome.quality is None for outcome in outcomes))


def _is_result_in(folder: Path, path: Path) -> bool:
    return path.stem.endswith(REGISTERED) and path.parent.resolve() == folder.resolve()


@with_options
def mosaic(
    master: Annotated[Path, typer.Argument(help="The photograph of the whole painting.")],
    plates: Annotated[list[Path], typer.Argument(help="The plates or tiles, or a folder of them.")],
    output: OutputImage,
    options: Options,
    plate_map: Annotated[Path | None, typer.Option(help="Also write which plate supplied each pixel.")] = None,
    resolution: OutputResolution = "reference",
    compress: Compress = False,
    scheduler: Scheduler = None,
) -> None:
    """Place X-ray plates or infrared tiles on a photograph, and join them."""
    pairs = pairs_with(master, plates, deep=False)
    report_skipped(pairs.skipped)
    files = [pair.moving for pair in pairs]
    for path in filter(None, (output, plate_map)):
        check_output(path, (master, *files))
    if plate_map and plate_map.resolve() == output.resolve():
        raise typer.BadParameter("The mosaic and its plate map need different names.")
    with working(scheduler) as progress:
        joined = cq.mosaic(master, files, options, resolution=resolution, progress=part(progress, 0, 0.7))
        cq.write_image(output, joined.image, compress=compress, progress=part(progress, 0.7, 1))
        if plate_map:
            cq.write_image(plate_map, joined.plate_map, compress=True)
    for number, plate in enumerate(joined.plates, start=1):
        print(f"{number}. {plate}")
    raise typer.Exit(bool(joined.unplaced))


@with_options
def evaluate(
    pairs: Annotated[Path, typer.Argument(help="A CSV with the columns reference, moving and points.")],
    output: OutputFolder,
    options: Options,
) -> None:
    """Measure the error at control points, for each estimator and for SIFT."""
    import rich.table  # here, because every command would wait for it

    with working() as progress:
        scores = cq.evaluate(read_pairs(pairs), options, progress)
    print("Saved", *cq.write_evaluation(output, scores, [pairs]), sep="\n")
    for measure, thresholds in _PAPER_THRESHOLDS.items():
        table = rich.table.Table(
            "Method", *(f"{limit} px" for limit in thresholds), title=f"Pairs (%) by {measure.replace('_', ' ')}"
        )
        for method, rates in cq.success_rates(scores, measure).items():
            table.add_row(method, *(f"{rates[limit]:.0f}" for limit in thresholds))
        rich.print(table)
