import numpy as np
import pandas as pd
import pytest

from acquisition.base.errors import ConflictError, InputError, NotFoundError
from acquisition.config.plate_map import PlateMapEntry
from acquisition.store.events import PlateMapReplaced
from analysis.results import RunResults
from analysis.results.decisions import record_decision
from tests.support.fields import analyze_by_truth, land_scene
from tests.support.measured_run import CONTROL, DOSED, EMPTY_TRAP, scenes
from tests.support.results import worms_csv


def shortened(mask, length_px):
    return mask & (np.arange(mask.shape[1]) < np.flatnonzero(mask.any(axis=0))[0] + length_px)


def test_a_worm_is_excluded_and_restored_on_the_record(results):
    results.exclude(*CONTROL, 2, "ann", "=burst")
    worms = results.worms()
    assert worms["excluded_by"].notna().tolist() == [trap == 2 for trap in range(16)]
    assert ",ann,'=burst," in worms_csv(results)
    results.restore(*CONTROL, 2, "bo")
    assert results.worms()["excluded_by"].isna().all()
    history = [(e["change"], e["actor"]) for e in results.run.journal.entries("review")]
    assert history == [("exclude", "ann"), ("restore", "bo")]


def test_excluded_controls_do_not_set_the_threshold(results):
    for trap in range(8):
        results.exclude(*CONTROL, trap, "ann", "contaminated")
    assert results.granule_thresholds() == {}


def test_a_correction_measures_the_worm_again(results):
    before, mask = results.worms(), shortened(results.mask(*DOSED, 3), 200)
    results.correct(*DOSED, 3, "full", mask, "ann", "an egg was joined on")
    results.correct(*DOSED, 4, "empty", None, "ann")
    after = results.worms()
    assert after["length_um"][11] == pytest.approx(340, rel=0.02)
    assert after["area_um2"][11] == pytest.approx(mask.sum() * 1.7**2)
    assert abs(after["fluorescence_mean"][11] - before["fluorescence_mean"][11]) > 0
    assert after["flags"][12] == "corrected;blurred"
    assert (after["class"][12], np.isnan(after["length_um"][12])) == ("empty", True)
    assert np.array_equal(results.mask(*DOSED, 3), mask)
    assert 5 not in results.field_labels(*DOSED)
    pd.testing.assert_frame_equal(after.drop([11, 12]), before.drop([11, 12]))


def test_changes_outlive_a_new_analysis_but_not_a_retake(results):
    results.exclude(*DOSED, 0, "ann", "burst")
    results.correct(*DOSED, 1, "partial", None, "ann")
    version = analyze_by_truth(results.run, scenes(), "later")
    later = RunResults.open(results.run.path)
    assert (later.worms()["excluded_by"][8], later.worms()["class"][9]) == ("ann", "partial")

    land_scene(results.run, DOSED, scenes()[DOSED], attempt=2)
    analyze_by_truth(results.run, {DOSED: scenes()[DOSED]}, version=version)
    assert later.worms()["excluded_by"].isna().all()
    assert later.worms()["class"][9] == "full"


def test_a_change_that_cannot_be_made_leaves_no_trace(results):
    speck = shortened(results.mask(*CONTROL, 0), 3)
    for mask in (None, speck, np.ones((5, 5), bool)):
        with pytest.raises(InputError, match="mask"):
            results.correct(*CONTROL, EMPTY_TRAP, "full", mask, "ann")
    with pytest.raises(InputError, match="reason"):
        results.exclude(*CONTROL, 0, "ann", "  ")
    for worm in (("A1", 0, 8), ("A1", 1, 0), ("../A1", 0, 0)):
        with pytest.raises(NotFoundError):
            results.exclude(*worm, "ann", "why")
    assert results.run.journal.entries("review") == []


def test_nobody_replaces_another_persons_change_unawares(results):
    results.exclude(*DOSED, 0, "ann", "burst")
    with pytest.raises(ConflictError, match="ann has already excluded this worm: burst"):
        results.exclude(*DOSED, 0, "bo", "two worms")
    record_decision(results.run, "exclude_well", "ann", "mould", CONTROL.well)
    with pytest.raises(ConflictError, match="ann has already excluded well A1: mould"):
        record_decision(results.run, "exclude_well", "bo", "dry", CONTROL.well)

    results.correct(*DOSED, 1, "partial", None, "ann")
    first = results.run.journal.entries("review")[-1]["correction"]
    with pytest.raises(ConflictError, match="ann has already corrected"):
        results.correct(*DOSED, 1, "empty", None, "bo")
    results.correct(*DOSED, 1, "empty", None, "bo", replaces=first)
    with pytest.raises(ConflictError, match="bo has already corrected"):
        results.withdraw_correction(*DOSED, 1, "ann", replaces=first)
    assert results.trap(*DOSED, 1).trap_class == "empty"
    assert len(list(results.run.path.glob("analysis/corrections/*"))) == 2


def test_each_change_records_the_old_and_the_new_value(results):
    before, plate_map = results.worms(), results.run.plate_map()
    results.correct(*DOSED, 3, "full", shortened(results.mask(*DOSED, 3), 200), "ann", "an egg")
    results.withdraw_correction(*DOSED, 3, "ann", "it was the tail")
    pd.testing.assert_frame_equal(results.worms(), before)
    results.exclude(*DOSED, 3, "bo", "burst")
    corrected, withdrawn, excluded = results.run.journal.entries("review")
    assert corrected["old"]["length_um"] == before["length_um"][11]
    assert corrected["new"]["length_um"] == pytest.approx(340, rel=0.02)
    assert (withdrawn["old"], withdrawn["new"]) == (corrected["new"], corrected["old"])
    assert excluded["new"] == excluded["old"] | {"excluded": True} != excluded["old"]

    results.run.replace_plate_map([PlateMapEntry(well="A2", compound="x", dose=1)], "bo", "typo")
    [event] = results.run.journal.history().of_kind(PlateMapReplaced)
    assert (event.old, event.reason) == (plate_map, "typo")
