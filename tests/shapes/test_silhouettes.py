from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

import napari_craquelure as cq
from benchmarks.subjects import VASES, vase
from napari_craquelure.shapes import ShapeClassifier, audit_labels, find_silhouette
from napari_craquelure.shapes.outline import shape_vector


@pytest.fixture(scope="module")
def classifier(vases):
    return ShapeClassifier.from_catalogue(vases, vases / "catalogue.csv")


def agreement(found, truth):
    truth = cv2.resize(truth.astype(np.uint8), found.shape[::-1], interpolation=cv2.INTER_AREA) > 0
    return (found & truth).sum() / (found | truth).sum()


@pytest.mark.parametrize("kind", VASES)
def test_the_silhouette_of_a_dark_or_a_light_object(kind):
    pixels, truth, _ = vase(kind, np.random.default_rng(1))
    assert agreement(find_silhouette(pixels), truth) > 0.92
    assert agreement(find_silhouette(255 - pixels[..., 2]), truth) > 0.88


def test_a_stroke_takes_the_pedestal_away():
    pixels, truth, outline = vase("bell krater", np.random.default_rng(1))
    floor, strokes = round(outline[:, 0].max()) + 1, np.zeros(truth.shape, np.uint8)
    pixels[floor:, 60:340], strokes[floor + 3 :] = 30, 2
    assert agreement(find_silhouette(pixels), truth) < 0.85 < 0.93 < agreement(find_silhouette(pixels, strokes), truth)


def test_the_vector_ignores_size_and_mirrors_but_not_handles():
    mask = vase("neck amphora", np.random.default_rng(1))[1]
    vector = shape_vector(mask)
    assert np.allclose(shape_vector(mask[:, ::-1]), vector)
    assert np.abs(shape_vector(mask.repeat(3, 0).repeat(3, 1)) - vector).sum() < 0.005
    assert (
        np.abs(shape_vector(cv2.morphologyEx(mask.astype("u1"), cv2.MORPH_OPEN, np.ones((11, 11))) > 0) - vector).sum()
        > 0.1
    )


def test_one_example_is_enough_and_a_stranger_is_unsure(classifier):
    found = classifier.classify(vase("lekythos", np.random.default_rng(2))[0])
    assert (found.label, found.sure, found.neighbours[0].path.name) == ("lekythos", True, "14.png")
    brick = np.pad(np.full((60, 250), 30, np.uint8), 60, constant_values=200)
    assert classifier.classify(brick).doubt == "no example is close"
    twins = replace(classifier, vectors=classifier.vectors[[0, 0]], labels=["a", "b"], paths=[None] * 2)
    assert twins.classify(classifier.paths[0]).doubt == "the nearest examples disagree"


def test_a_photograph_enlarged_and_mirrored_has_the_same_silhouette(classifier):
    pixels = vase("neck amphora", np.random.default_rng(3))[0]
    pixels[:, :150] -= 12
    assert np.array_equal(find_silhouette(pixels[:288, 287::-1])[:, ::-1], find_silhouette(pixels[:288, :288]))
    small, large = map(classifier.classify, (pixels, cv2.resize(pixels[:, ::-1], None, fx=4.3, fy=4.3)))
    assert str(small) == str(large) == "neck amphora"
    assert np.abs(shape_vector(small.silhouette) - shape_vector(large.silhouette)).sum() < 0.03


def test_a_figure_as_light_as_the_wall_is_no_handle():
    pixels, truth, outline = vase("bell krater", np.random.default_rng(1))
    row, column = outline[6].astype(int)
    pixels[row - 20 : row + 20, column - 40 : column - 10] = pixels[row, 0]
    assert agreement(find_silhouette(pixels), truth) > 0.93
    assert find_silhouette(pixels)[round(0.72 * row), round(0.72 * (column - 25))]


@pytest.mark.parametrize("part", [np.s_[:250], np.s_[100:], np.s_[:, 130:], np.s_[100:260, 90:310]])
def test_a_part_is_never_sure_even_if_an_example_is_just_like_it(part):
    pixels = vase("bell krater", np.random.default_rng(1))[0][part]
    assert "may not be whole" in ShapeClassifier.train([pixels], ["krater"]).classify(pixels).doubt


def test_a_class_reaches_only_as_far_as_its_examples_lie_apart():
    pixels = vase("bell krater", np.random.default_rng(1))[0]
    vector = shape_vector(find_silhouette(pixels))
    steps = 0.22 * np.eye(len(vector))[:2]
    tight, loose = (ShapeClassifier(vector + steps[rows], ["a", "a"], [None] * 2) for rows in ([0, 0], [0, 1]))
    assert (tight.classify(pixels).doubt, loose.classify(pixels).doubt) == ("no example is close", "")


def test_the_audit_and_the_corrected_copy(classifier, vases, tmp_path):
    found = audit_labels(classifier)
    assert [(one.path.name, one.proposed, one.kind) for one in found] == [
        ("0.png", "neck amphora", "missing subclass"),
        ("13.png", "bell krater", "another class"),
    ]
    cq.shapes.write_corrected(tmp_path / "new.csv", vases / "catalogue.csv", found[1:])
    wanted = (vases / "catalogue.csv").read_text().replace("hydria", "bell krater")
    assert (tmp_path / "new.csv").read_text("utf-8-sig").splitlines() == wanted.splitlines()
    with pytest.raises(cq.FileError, match="one of the inputs"):
        cq.shapes.write_corrected(vases / "catalogue.csv", vases / "catalogue.csv", found)


def test_bad_examples_are_skipped_or_refused(vases, tmp_path):
    learnt = ShapeClassifier.train([vases / "0.png", tmp_path / "gone.png"], ["a", "b"])
    assert (learnt.labels, list(learnt.skipped)) == (["a"], [tmp_path / "gone.png"])
    for images, labels, cause in (
        ([], [], "no example"),
        ([np.zeros((99, 99))], ["a"], "blank"),
        ([], ["a"], "1 labels"),
    ):
        with pytest.raises(cq.CraquelureError, match=cause):
            ShapeClassifier.train(images, labels)


def test_saved_classes_and_those_of_version_1_open(classifier, tmp_path):
    classifier.save(tmp_path / "classes.safetensors")
    assert ShapeClassifier.load(tmp_path / "classes.safetensors").paths == classifier.paths
    old = ShapeClassifier.load(Path(__file__).with_name("classifier_version_1.safetensors"))
    assert [str(old.classify(vase(kind, np.random.default_rng(4))[0])) for kind in VASES] == list(VASES)
