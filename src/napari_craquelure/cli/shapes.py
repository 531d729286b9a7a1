"""Commands for silhouettes and shape models."""

from pathlib import Path
from typing import Annotated

import typer

import napari_craquelure as cq
from napari_craquelure.cli.conventions import Column, OutputTable, report_skipped, working
from napari_craquelure.io.catalogue import copy_suffixes
from napari_craquelure.io.files import check_destination
from napari_craquelure.progress import Progress, part
from napari_craquelure.shapes.choices import YAxis

app = typer.Typer(help="Classify objects by silhouette, and fit shape models.", no_args_is_help=True)
Folder = Annotated[Path, typer.Argument(help="The folder of photographs.")]
Catalogue = Annotated[Path, typer.Argument(help="A CSV with the columns file and shape.")]
Learnt = Annotated[Path, typer.Option("--output", "-o", help="The .safetensors file to write.")]
_EXAMPLES = "A TPS file, or a CSV with the columns file and mask; file, point, x and y; id, X1, Y1…; or file and mesh."


@app.command()
def learn(folder: Folder, catalogue: Catalogue, output: Learnt, column: Column = None) -> None:
    """Learn classes of silhouettes from a catalogue."""
    check_destination(output, [catalogue], (".safetensors",))
    with working() as progress:
        classifier = _learn_classes(folder, catalogue, column, progress)
    classifier.save(output)
    print(classifier)


@app.command()
def classify(
    classifier: Annotated[Path, typer.Argument(help="What `learn` wrote.")],
    images: Annotated[list[Path], typer.Argument(help="Photographs, each of one upright object.")],
) -> None:
    """Name each object's shape, and say when that is unsure."""
    learnt = cq.shapes.ShapeClassifier.load(classifier)
    for image in images:
        print(f"{image.name}: {learnt.classify(image)}")


@app.command()
def audit(
    folder: Folder,
    catalogue: Catalogue,
    column: Column = None,
    corrected: Annotated[
        Path | None, typer.Option(help="Write a copy of the catalogue with every suggestion taken.")
    ] = None,
) -> None:
    """List the objects whose five close neighbours agree on another class."""
    if corrected:
        check_destination(corrected, [catalogue], copy_suffixes(catalogue))
    with working() as progress:
        classifier = _learn_classes(folder, catalogue, column, part(progress, 0, 0.9))
        suggestions = cq.shapes.audit_labels(classifier, progress=part(progress, 0.9, 1))
    for one in suggestions:
        print(one.path, one.label, one.proposed, one.kind, sep="\t")
    if corrected:
        cq.shapes.write_corrected(corrected, catalogue, suggestions, column)
    print(f"Suggestions: {len(suggestions)}.")


@app.command()
def model(
    examples: Annotated[Path, typer.Argument(help=_EXAMPLES)],
    output: Learnt,
    y_axis: Annotated[YAxis | None, typer.Option(help="Which way y counts, if the file leaves that open.")] = None,
) -> None:
    """Learn a model of a shape, and of the intensities around it."""
    check_destination(output, [examples], (".safetensors",))
    with working() as progress:
        learnt = cq.shapes.learn_from_table(examples, y_axis=y_axis, progress=progress)
    learnt.save(output)
    print(learnt)


@app.command()
def fit(
    model: Annotated[Path, typer.Argument(help="What `model` wrote.")],
    image: Annotated[Path, typer.Argument(help="An image, or for a 3D model a volume.")],
    output: OutputTable,
    click: Annotated[
        list[str] | None,
        typer.Option(metavar="POINT,X,Y[,Z]", help="Where a landmark lies. Give it any number of times."),
    ] = None,
    mesh: Annotated[Path | None, typer.Option(help="For a 3D model, also write the mesh: .ply, .obj or .off.")] = None,
) -> None:
    """Fit a shape model, and write its landmarks with the uncertainty of each."""
    check_destination(output, (model, image), (".csv",))
    learnt = cq.shapes.ShapeModel.load(model)
    if mesh and learnt.dimensions == 2:
        raise typer.BadParameter("Only a 3D model has a mesh.")
    try:
        clicks = {
            int(number): list(map(float, place))[::-1] for number, *place in (one.split(",") for one in click or ())
        }
    except ValueError as error:
        raise typer.BadParameter("Write a click as 12,340.5,210.", param_hint="--click") from error
    subject = cq.read_volume(image) if learnt.dimensions == 3 else cq.read_image(image)
    with working() as progress:
        found = learnt.fit(subject, clicks=clicks, progress=progress)
    cq.shapes.write_fit(output, found, image.name, (model, image))
    if mesh and isinstance(subject, cq.Volume):
        cq.write_mesh(mesh, found.landmarks, learnt.cells, subject)
    print(found)


def _learn_classes(folder: Path, catalogue: Path, column: str | None, progress: Progress) -> cq.shapes.ShapeClassifier:
    classifier = cq.shapes.ShapeClassifier.from_catalogue(folder, catalogue, column, progress=progress)
    report_skipped(classifier.skipped)
    return classifier
