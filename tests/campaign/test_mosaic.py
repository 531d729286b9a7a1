import cv2
import numpy as np
import pytest

import napari_craquelure as cq
from napari_craquelure.geometry.transform import affine, rotation
from napari_craquelure.imaging.image import Image
from tests import scenes


@pytest.mark.parametrize(("resolution", "zoom"), [("reference", 1), ("moving", 1.25)])
def test_plates_with_their_own_turns_and_exposures_join_without_a_seam(resolution, zoom):
    film, plates = cv2.GaussianBlur(scenes.xray(), (0, 0), 0.7), []
    for corner, degrees, gain, offset in [
        ((5, 5), 1, 1, 0),
        ((20, 270), -2, 0.6, 0.2),
        ((210, 10), 1, 0.8, 0.02),
        ((158, 630), 90, 0.9, -0.04),
    ]:
        size = (450, 450) if degrees == 90 else (370, 450)
        plates.append(scenes.photograph(film * gain + offset, size, affine(rotation(degrees).T * 0.8, corner)))
    joined = cq.mosaic(scenes.visible(), [*plates, Image((np.zeros((99, 99)),), "fogged")], resolution=resolution)
    assert joined.unplaced == ["fogged"]
    assert joined.image.size == pytest.approx(np.multiply(scenes.SIZE, zoom), abs=1)
    inner = np.s_[40:490, 30:600]
    pixels = cv2.resize(np.asarray(joined.image), film.shape[::-1], interpolation=cv2.INTER_AREA)[inner]
    leftover = pixels - np.polyval(np.polyfit(film[inner].ravel(), pixels.ravel(), 1), film[inner])
    assert np.abs(cv2.blur(leftover, (15, 15))).max() < 2  # of 255 grey levels
    corners = np.asarray(joined.plate_map)[np.ix_(*np.int_(np.multiply([[60, 460], [60, 580]], zoom)))]
    assert corners.tolist() == [[1, 2], [3, 4]]


def test_a_plate_with_nothing_in_common_with_the_master_is_placed_by_its_neighbour():
    master, film = scenes.visible(), scenes.bytes_of(scenes.xray())
    master[:, 270:] = 0.5
    joined = cq.mosaic(master, [film[:, :420], np.rot90(film[:, 280:])])
    assert joined.unplaced == []
    assert joined.plates[1].result.quality.verdict == "check"
    assert np.abs(np.asarray(joined.image, int) - film)[20:-20, 20:-20].mean() < 3


def test_plates_agree_at_a_seam_where_the_master_shows_nothing():
    def sag(points):
        return 3 * np.sin(points[..., ::-1] / 70)

    master, film = scenes.visible(), scenes.bytes_of(scenes.xray())
    master[:, 200:440] = 0.5
    left, right = cq.mosaic(master, [film[:, :400], scenes.bent(film[:, 240:], sag)]).plates
    points = np.array([[row, column] for row in range(40, 480, 40) for column in (40, 80, 120)], float)
    on_left = points + sag(points) + (0, 240)
    gaps = left.result.moving_to_reference(on_left) - right.result.moving_to_reference(points)
    assert np.linalg.norm(gaps, axis=1).max() < 0.7
