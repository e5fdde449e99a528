import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from acquisition.simulator.specimen import Appearance, lodge_worm, render_trap
from acquisition.simulator.specimen.worm import Build, pose_worm
from analysis.measurement.body import measure_body
from analysis.measurement.prediction import find_body
from analysis.measurement.straightening import Midline
from analysis.network.segmenter import Segmenter
from analysis.training.metrics import dice
from tests.support import close_ups
from tests.support.runs import CHIP

PIXEL_UM = 1.7


def cover(worms):
    return render_trap(CHIP.trap, worms, Appearance(), (200, 2000), PIXEL_UM, 0).mask


def found_in(probability):
    return find_body(probability.astype(np.float32), "full", 1.0, PIXEL_UM)


@settings(max_examples=10)
@given(seed=st.integers(0, 1000), length_um=st.floats(450, 1200), slenderness=st.floats(13, 26))
def test_a_sound_outline_is_left_as_it_is_and_its_head_is_found(seed, length_um, slenderness):
    build = Build(slenderness=slenderness)
    worm = lodge_worm(np.random.default_rng(seed), CHIP.trap, length_um, 1, 900, build)
    truth = cover([worm])
    mask = found_in(truth).mask
    assert dice(mask, truth > 0.5) > 0.98
    body = measure_body(mask, PIXEL_UM)
    assert body.length_um == pytest.approx(length_um, rel=0.015)
    assert Midline(body.line).head_end == ("left" if worm.x_um[0] < worm.x_um[-1] else "right")


@pytest.mark.parametrize("seed", range(3))
def test_a_blurred_and_wavering_outline_is_not_widened(seed):
    """A model that was fine-tuned on coarse labels answers like this."""
    rng = np.random.default_rng(seed)
    body = cover([lodge_worm(rng, CHIP.trap, 1000, 1, 900)]) > 0.5
    depth_um = PIXEL_UM * (
        ndimage.distance_transform_edt(body) - ndimage.distance_transform_edt(~body)
    )
    wavering = ndimage.gaussian_filter(rng.normal(size=body.shape), 8)
    probability = 1 / (1 + np.exp(-(depth_um + 3 * wavering / wavering.std()) / 3))
    assert found_in(probability).mask.sum() == pytest.approx((probability > 0.5).sum(), rel=0.02)


def test_a_lost_gonad_is_drawn_in_debris_is_left_out_and_both_lower_the_confidence():
    truth = cover([lodge_worm(np.random.default_rng(1), CHIP.trap, 1000, 1, 900)])
    body, (rows, columns) = truth > 0.5, np.indices(truth.shape)
    top = body.argmax(axis=0)
    gonad = (abs(columns - 360) < 30) & (rows < top + 8)
    debris = np.hypot(columns - 470, rows - top[470] + 5) < 9
    sound, notched = found_in(truth), found_in(truth * ~gonad)
    both = found_in(np.maximum(truth * ~gonad, debris))
    assert both.mask[gonad & body].mean() > 0.85
    assert both.mask[debris & ~body].mean() < 0.15
    assert close_ups.slit_depth_um(both.mask, PIXEL_UM) < 2 * PIXEL_UM
    assert sound.confidence > notched.confidence + 0.03 > both.confidence + 0.03


@pytest.mark.parametrize("flip", [1, -1])
def test_a_lost_tail_is_flagged_although_the_network_shows_no_doubt(flip):
    worm = lodge_worm(np.random.default_rng(1), CHIP.trap, 1000, 1, 900)
    truth = cover([worm])
    from_tail_um = np.abs(200 + PIXEL_UM * np.arange(truth.shape[1]) - worm.x_um[-1])
    stump = (truth * (from_tail_um > 130))[:, ::flip].astype(np.float32)
    assert found_in(truth[:, ::flip]).flags == ()
    assert found_in(stump).flags == ("low_confidence",)
    assert find_body(stump, "partial", 1.0, PIXEL_UM).flags == ()


@pytest.mark.parametrize("folded_fraction", [0.15, 0.3, 0.45])
def test_a_fold_is_not_smoothed_away(folded_fraction):
    rng, room_um_at = np.random.default_rng(0), CHIP.trap.width_um_at
    worm = pose_worm(rng, 800, 800, Build(), room_um_at, folded_fraction=folded_fraction)
    mask = found_in(ndimage.gaussian_filter(cover([worm]), 0.7)).mask
    assert "folded" in measure_body(mask, PIXEL_UM).flags


def test_a_body_with_like_ends_has_no_clear_head():
    rows, columns = np.mgrid[-40:41, -300:301]
    line = measure_body((rows / 14) ** 2 + (columns / 280) ** 2 < 1, PIXEL_UM).line
    assert Midline(line).head_end == "unclear"


@pytest.mark.skipif(not close_ups.FOLDER.is_dir(), reason="the real close-ups are not here")
def test_real_worms_with_pale_gonads_get_smooth_outlines_and_the_right_head():
    segmenter, pale = Segmenter.load(device="cpu"), ("48h_981_01", "48h_989_03")
    unseen = close_ups.photographs(kept_apart=True)
    for photograph in (each for each in unseen if each.mask_file.stem in pale):
        trap = close_ups.in_trap(photograph, pressed=False)
        [answer] = segmenter.predict([np.stack([trap.counts()] * 3)], close_ups.PIXEL_UM)
        mask = find_body(answer.probability, "full", 1, close_ups.PIXEL_UM).mask
        assert close_ups.slit_depth_um(answer.probability > 0.5) > close_ups.SLIT_UM
        assert close_ups.slit_depth_um(mask) <= close_ups.SLIT_UM
        assert dice(mask, trap.mask) > 0.94
        assert Midline(measure_body(mask, close_ups.PIXEL_UM).line).head_end == trap.head_end
