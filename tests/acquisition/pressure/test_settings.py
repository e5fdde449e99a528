import pytest
from pydantic import ValidationError

from acquisition.config.pressure import PressureSettings
from tests.support.pressure import LAB_VALUES

ALICAT = {"kind": "alicat", "port": "COM4"}


def test_nothing_that_depends_on_the_chip_has_a_default():
    assert PressureSettings(source=ALICAT).missing() == list(LAB_VALUES)
    assert PressureSettings(source=ALICAT, **LAB_VALUES).missing() == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"load_kpa": 35}, "below limit_kpa"),
        ({"hold_kpa": -1}, "hold_kpa"),
        ({"limit_kpa": float("inf")}, "limit_kpa"),
        ({"hold_psi": 3}, "hold_psi"),
        ({"source": {"kind": "relay", "port": "COM4"}, "hold_kpa": 15}, "one regulator"),
        ({"source": ALICAT | {"unit_id": "A1"}}, "unit_id"),
        ({"lost_fraction": 0.95}, "lost_fraction"),
    ],
)
def test_unsafe_settings_are_refused_by_name(change, cause):
    with pytest.raises(ValidationError, match=cause):
        PressureSettings.model_validate({"source": ALICAT, **LAB_VALUES, **change})
