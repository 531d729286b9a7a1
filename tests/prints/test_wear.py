import numpy as np
import pytest

from napari_craquelure.prints.states import assign_states, study_wear
from napari_craquelure.progress import silent
from napari_craquelure.synthetic.noise import patches
from napari_craquelure.synthetic.woodcuts import cut_block, draw_design


def badly_inked(block, count, seed):
    """Each is lighter than the one before, and has bare patches of its own."""
    rng = np.random.default_rng(seed)
    strengths = np.linspace(1, 0.5, count)
    return np.array([strength * block * (1 - patches(block.shape, 6, 1.8, rng)) for strength in strengths], np.float32)


@pytest.fixture(scope="module")
def block():
    rng = np.random.default_rng(0)
    return cut_block(draw_design((300, 300), rng), 0.3, rng)[::2, ::2]


@pytest.mark.parametrize("count", [2, 3, 6, 14])
def test_light_and_patchy_inking_gives_no_order(block, count):
    assert study_wear(badly_inked(block, count, count), silent).states == [None] * count


def test_damage_in_one_place_orders_impressions_even_if_the_later_are_better_inked(block):
    inks = badly_inked(block, 6, 0)
    inks[:3, 140:150, 60:240] = 0
    wear = study_wear(inks, silent)
    assert wear.states == [2, 2, 2, 1, 1, 1]
    assert wear.lost[:3, 140:150].sum() > 0.8 * wear.lost.sum()


def test_an_impression_that_could_not_be_aligned_is_left_out(block):
    inks = badly_inked(block, 5, 0)
    inks[:2, 140:150, 60:240] = 0
    inks[4] = np.nan
    assert study_wear(inks, silent).states == [2, 2, 1, 1, None]


def test_states_claim_no_order_between_two_unconnected_pairs():
    order_scores = np.zeros((4, 4))
    order_scores[0, 1], order_scores[2, 3] = 1.5, 1.2
    assert assign_states(order_scores - order_scores.T) == [1, 2, None, None]
