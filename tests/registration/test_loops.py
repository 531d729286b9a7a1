"""Three or more images of one painting."""

from dataclasses import replace

import numpy as np
import pytest

import napari_craquelure as cq
from napari_craquelure.geometry.transform import Transform, affine
from tests import scenes
from tests.scenes import bytes_of, errors, kinds, visible, xray


def films(count):
    return {f"film {index}": bytes_of(xray() * (1 - 0.1 * index)) for index in range(count)}


def with_a_ghost(count):
    """The first film's registration is confidently 6 px off."""
    images = films(count)
    results = {name: cq.register(visible(), image) for name, image in images.items()}
    results["film 0"] = replace(results["film 0"], transform=Transform(affine(np.eye(2), (6, 0))))
    return cq.reconcile(visible(), images, results)


def test_a_loop_that_fails_puts_both_images_in_doubt():
    for result in with_a_ghost(2).values():
        assert kinds(result) == ["loop"]
        assert result.error_bound([[250, 300]]) > 6


def test_a_third_image_says_which_was_wrong():
    for result in with_a_ghost(3).values():
        assert errors(result, np.eye(3)).max() < 0.5
        assert result.quality.verdict == "good"


def test_an_image_goes_by_way_of_another_where_that_is_surer():
    def sag(points):
        return 4 * np.sin(points[..., ::-1] / 90)

    # On the right, the faint image shares nothing with the reference, but all with the other film.
    reference, extra = visible()[..., 0], scenes.paint_layer(6)[..., 0]
    other = 0.6 * xray() + 0.5 * extra
    faint = scenes.bent(np.hstack([xray()[:, :320], extra[:, 320:]]), sag)
    images = {"other": other, "faint": faint, "refused": extra[::-1].copy()}
    direct = {name: cq.register(reference, images[name]) for name in ("other", "faint")}
    results = cq.reconcile(reference, images, direct)
    assert errors(direct["faint"], lambda points: points + sag(points)).max() > 3
    assert np.percentile(errors(results["faint"], lambda points: points + sag(points)), 95) < 1
    assert (direct["faint"].quality.verdict, results["faint"].quality.verdict) == ("check", "good")
    assert results["other"].transform.corrections == ()
    assert results["refused"].moving_to_reference([[19, 30]])[0] == pytest.approx([500, 30], abs=0.5)
    assert "by way of" in str(results["refused"].quality)


def test_registrations_of_other_images_are_refused():
    with pytest.raises(cq.RegistrationError, match="not made from these"):
        cq.reconcile(visible(), {"film": xray()}, {"film": scenes.pair()[3]})
