from datetime import UTC, datetime, timedelta

import numpy as np

from analysis.report.control_charts import ChipControls, control_charts, history_checks
from analysis.statistics.acceptance import ControlValue
from analysis.statistics.control_chart import ControlPoint, chart_control

START = datetime(2027, 1, 1, tzinfo=UTC)


def chart(values, chips_per_batch=1, failed=()):
    points = [
        ControlPoint(
            run_id=str(n),
            name=str(n),
            time=START + timedelta(days=n),
            batch=str(n // chips_per_batch),
            value=value,
            passed=n not in failed,
        )
        for n, value in enumerate(values)
    ]
    return chart_control("Vehicle length", "µm", points[::-1], least_drift=33)


def test_a_steady_rig_is_rarely_flagged_even_where_chips_share_batches():
    rng = np.random.default_rng(0)
    charts = [
        chart(np.repeat(rng.normal(1120, 30, 15), 3) + rng.normal(0, 8, 45), 3) for _ in range(100)
    ]
    assert sum(each.drift is not None for each in charts) <= 4
    assert np.mean([point.is_outside for each in charts for point in each.points]) < 0.01


def test_a_slow_drift_a_step_and_an_outlier_are_flagged():
    noise = np.random.default_rng(1).normal(1120, 12, 50)
    assert "fallen by" in chart(noise[:12] - 10 * np.arange(12)).drift
    assert "lie above the first 20" in chart(noise + 60 * (np.arange(50) >= 25)).drift
    steady = chart([*noise[:10], 763, *noise[10:12]], failed=[10])
    assert [n for n, point in enumerate(steady.points) if point.is_outside] == [10]
    assert steady.drift is None and steady.limits[0] > 1000


def test_a_change_too_small_to_matter_is_not_drift():
    assert chart(1120 + np.arange(20)).drift is None
    assert chart([1120] * 9).drift is None
    assert chart([1120, 900]).limits is None


def test_a_chip_inside_the_fixed_limits_can_fail_by_its_rigs_history():
    def controls(n, length_um):
        values = [
            ControlValue(control="Vehicle", measure="length", value=length_um, unit="µm"),
            ControlValue(control="Cd", measure="length", value=-1, unit="%", responds=False),
            ControlValue(control="Cd", measure="worms", value=-90 + n % 3, unit="%"),
        ]
        about = {"run_id": str(n), "name": str(n), "rig": "r", "batch": None, "passed": True}
        return ChipControls(
            **about, imported=False, imaged_at=START + timedelta(days=n), values=values
        )

    lengths_um = [1120, 1135, 1110, 1128, 1115, 1124, 950]
    charts = control_charts([controls(*each) for each in enumerate(lengths_um)])
    assert [each.title for each in charts] == ["Vehicle: length", "Cd: worms"]
    checks = history_checks(charts, ["4", "5", "6"])
    assert [check.outcome for check in checks.values()] == ["not judged", "pass", "fail"]
    assert "950 µm" in checks["6"].detail
