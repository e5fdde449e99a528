import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from analysis.measurement.masks import fill_outline, outline_of
from analysis.training.metrics import dice
from service.review.outlines import editable_outline


def spindle(length, width, slope):
    along = np.linspace(-1, 1, 200)
    x, half = 600 + along * length / 2, width / 2 * (1 - along**4)
    middle = 100 + slope * (x - 600)
    return fill_outline(np.r_[np.c_[x, middle - half], np.c_[x, middle + half][::-1]], (200, 1200))


@given(st.floats(300, 1000), st.floats(20, 60), st.floats(-0.05, 0.05))
def test_it_encloses_the_same_worm_to_its_tips(length, width, slope):
    mask = spindle(length, width, slope)
    points = editable_outline(mask)
    assert dice(fill_outline(points, mask.shape), mask) > 0.98
    assert np.ptp(points[:, 0]) == np.ptp(outline_of(mask)[:, 0])


def test_a_staircase_keeps_one_point_for_each_step():
    mask = spindle(1000, 40, 0.02)
    assert len(editable_outline(mask)) < 0.75 * len(outline_of(mask))
