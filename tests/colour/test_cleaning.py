import numpy as np
import pytest

import napari_craquelure as cq
from benchmarks.subjects import colour_errors, picture, turned, varnished
from napari_craquelure.colour import preview_cleaning

TRUTH = picture(0)
DIRTY = varnished(TRUTH)
WINDOW = np.zeros(TRUTH.shape[:2], bool)
WINDOW[90:190, 120:250] = True
PHOTOGRAPH = np.where(WINDOW[..., None], TRUTH, DIRTY)


def share_left(preview):
    return colour_errors(preview, TRUTH)[~WINDOW].mean() / colour_errors(DIRTY, TRUTH)[~WINDOW].mean()


def test_a_window_alone_takes_most_of_the_varnish_off_and_stays_as_it_is():
    frame = np.zeros(WINDOW.shape, bool)
    frame[:5] = True
    preview = preview_cleaning(PHOTOGRAPH, WINDOW[::2, ::2], mask=frame)
    assert share_left(preview) < 0.4
    assert (preview.method, preview.simulated) == ("test window", True)
    assert preview.doubt.endswith("only a rough estimate.")
    assert np.array_equal(np.asarray(preview)[92:188, 122:248], TRUTH[92:188, 122:248])
    assert np.array_equal(np.asarray(preview)[frame], PHOTOGRAPH[frame])


def test_an_earlier_photograph_in_another_light_makes_it_more_exact():
    bluer = (turned(DIRTY, 4) * [0.8, 0.85, 1]).astype(np.uint8)
    preview = preview_cleaning(PHOTOGRAPH, WINDOW, bluer)
    assert share_left(preview) < 0.2
    assert "estimate" not in preview.doubt
    assert colour_errors(preview_cleaning(DIRTY, WINDOW, bluer), DIRTY).mean() < 1  # a test that took nothing off


def test_a_window_with_few_of_the_colours_says_so():
    photograph = np.full_like(PHOTOGRAPH, (20, 40, 160))
    photograph[60:220, 90:280] = PHOTOGRAPH[60:220, 90:280]
    preview = preview_cleaning(photograph, WINDOW)
    assert "those are a guess" in preview.doubt
    assert preview.confidence[10, 10] < 0.5 < preview.confidence[85, 150]


@pytest.mark.parametrize(
    ("window", "cause"),
    [(WINDOW & False, "Mark the cleaned"), (WINDOW | True, "Mark the cleaned"), (np.eye(300, 400), "Too little")],
)
def test_a_window_that_cannot_be_compared_is_refused(window, cause):
    with pytest.raises(cq.CraquelureError, match=cause):
        preview_cleaning(PHOTOGRAPH, window)
