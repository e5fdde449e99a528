import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from acquisition.simulator.specimen import Appearance, Build, lodge_worm, pose_worm, render_trap
from analysis.measurement.body import measure_body
from analysis.measurement.masks import fill_outline, keep_body, outline_of
from tests.support.runs import CHIP
from tests.support.shapes import drawn_shape


def rendered(worms, pixel_um=1.7):
    return render_trap(CHIP.trap, worms, Appearance(), (0, 3000), pixel_um, 0).mask > 0.5


@pytest.mark.parametrize("pixel_um", [0.425, 1.7])
@pytest.mark.parametrize("ends", ["flat", "round", "worm"])
@given(
    length_um=st.floats(700, 1200),
    degrees=st.floats(0, 360),
    turn=st.floats(-4, 4),
    wiggle=st.floats(0, 0.7),
)
def test_length_is_within_half_a_percent(pixel_um, ends, length_um, degrees, turn, wiggle):
    shape = drawn_shape(length_um, length_um / 40, degrees, turn, wiggle, ends, pixel_um)
    body, _ = keep_body(shape, pixel_um)
    assert measure_body(body, pixel_um).length_um == pytest.approx(length_um, rel=0.005)


def test_volume_takes_the_height_under_each_pixel():
    mask = np.zeros((40, 600), bool)
    mask[10:30, 50:550] = True
    heights_um = np.where(np.arange(600) < 150, 80.0, 30.0)
    body = measure_body(mask, 2.0, heights_um)
    assert body.area_um2 == 40 * 1000
    assert body.volume_um3 == 40 * (200 * 80 + 800 * 30)
    assert measure_body(mask, 2.0).volume_um3 is None


@pytest.mark.parametrize("size", [(1, 1), (1, 2), (2, 2), (1, 50), (60, 60), (30, 45)])
def test_a_blob_is_as_long_as_its_longest_axis(size):
    mask = np.pad(np.ones(size, bool), 3)
    assert max(size) - 1 <= measure_body(mask, 1.0).length_um <= np.hypot(*size) + 1


def test_eggs_larvae_and_pinholes_are_cleaned_away():
    worm = np.zeros((90, 1200), np.uint8)
    cv2.ellipse(worm, (500, 45), (300, 15), 0, 0, 360, 1, -1)
    clutter = worm.copy()
    clutter[44:47, 500:503] = 0
    cv2.ellipse(clutter, (100, 45), (15, 9), 0, 0, 360, 1, -1)
    cv2.ellipse(clutter, (1000, 45), (75, 4), 0, 0, 360, 1, -1)
    body, second_worm = keep_body(clutter > 0, 1.7)
    assert np.array_equal(body, worm > 0)
    assert not second_worm
    assert keep_body(clutter[:, :150] > 0, 1.7) == (None, False)


@given(seed=st.integers(0, 10_000), length_um=st.floats(450, 1300))
def test_a_single_straight_worm_has_no_flag(seed, length_um):
    mask = rendered([lodge_worm(np.random.default_rng(seed), CHIP.trap, length_um)])
    body, second_worm = keep_body(mask, 1.7)
    assert not second_worm
    assert measure_body(body, 1.7).flags == ()


def test_a_notch_or_a_sliver_of_wall_raises_no_flag():
    mask = np.zeros((90, 800), np.uint8)
    cv2.ellipse(mask, (400, 45), (300, 15), 0, 0, 360, 1, -1)
    mask[42:, 400:415] = 0
    cv2.polylines(mask, [np.array([(300, 35), (295, 26), (200, 26)])], False, 1, 2)
    assert measure_body(keep_body(mask > 0, 1.7)[0], 1.7).flags == ()


@pytest.mark.parametrize("gap_um", [-150, -60, 80])
def test_two_worms_are_noticed_touching_or_apart(gap_um):
    rng, straight = np.random.default_rng(1), Build(sway_um=0)
    places_um = (900, 1700 + gap_um)
    worms = [lodge_worm(rng, CHIP.trap, 800, center_x_um=x, build=straight) for x in places_um]
    body, apart = keep_body(rendered(worms), 1.7)
    assert apart == (gap_um > 0)
    assert ("two_worms" in measure_body(body, 1.7).flags) == (gap_um < 0)


@given(seed=st.integers(0, 10_000), fraction=st.floats(0.15, 0.5), merged=st.booleans())
def test_a_folded_worm_is_flagged(seed, fraction, merged):
    rng = np.random.default_rng(seed)
    mask = rendered([pose_worm(rng, 800, 900, Build(), CHIP.trap.width_um_at, 1, fraction)])
    if merged:
        mask = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, np.ones((15, 1))) > 0
    assert "folded" in measure_body(keep_body(mask, 1.7)[0], 1.7).flags


@pytest.mark.parametrize("pixel_um", [0.425, 1.7])
def test_an_outline_gives_its_mask_back_without_bias(pixel_um):
    mask = rendered([lodge_worm(np.random.default_rng(2), CHIP.trap, 1000)], pixel_um)
    again = fill_outline(outline_of(mask), mask.shape)
    assert again.sum() == pytest.approx(mask.sum(), rel=0.01)
    assert 2 * (again & mask).sum() / (again.sum() + mask.sum()) > 0.985


def test_a_polygon_may_reach_outside_the_picture():
    mask = fill_outline([(-5, -5), (4, -5), (4, 2), (-5, 2)], (6, 8))
    assert np.argwhere(mask).tolist() == [[y, x] for y in range(2) for x in range(4)]
