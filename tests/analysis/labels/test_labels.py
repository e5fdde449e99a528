import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from acquisition.base.errors import ConflictError, InputError
from analysis.labels.outlines import editable_outline
from analysis.labels.queue import labelling_queue
from analysis.labels.reader import labelled_traps
from analysis.labels.store import Drawing, delete_label, read_labels, read_trap_labels, save_label
from analysis.results.versions import AnalysisVersion
from tests.support.fields import analyze_by_truth, land_scene
from tests.support.measured_run import CONTROL, DOSED, EMPTY_TRAP, scenes
from tests.support.results import read_trap

EMPTY = Drawing(trap_class="empty")


def traced(outline):
    points = [{"x": x, "y": y, "z": n % 3} for n, (x, y) in enumerate(outline)]
    return Drawing(trap_class="full", points=points)


def test_points_keep_their_slice_and_collapse_to_one_mask(results):
    drawing = traced(results.outline(*CONTROL, 0))
    save_label(results, "Ann", *CONTROL, 0, drawing)
    save_label(results, "Ann", *CONTROL, EMPTY_TRAP, EMPTY)
    save_label(results, "Ann", *CONTROL, 2, traced([(1, 1), (5, 5)]))
    assert read_trap_labels(results.run, " ann", *CONTROL, 0).finished.points == drawing.points

    worm, empty = labelled_traps(results.run.path, planes=5)
    assert worm.planes.shape == (5, *worm.mask.shape)
    assert np.array_equal(worm.planes[2], read_trap(results, *CONTROL, 0))
    assert np.sum(worm.mask ^ results.mask(*CONTROL, 0)) < 0.03 * worm.mask.sum()
    assert (worm.labeller, worm.rig_name, worm.pixel_size_um) == ("Ann", "test", 1.7)
    assert (empty.trap_class, empty.mask) == ("empty", None)


def test_labellers_are_kept_apart_and_their_names_are_not_paths(results):
    names = ["../../x", "CON", "Zoë", "a/b"]
    for name in names:
        save_label(results, name, *CONTROL, 0, EMPTY)
    save_label(results, "Zoë", *CONTROL, 0, Drawing(trap_class="partial"))
    delete_label(results.run, "CON", *CONTROL, 0)
    found = {label.labeller: label.trap_class for label in read_labels(results.run)}
    assert found == {"../../x": "empty", "Zoë": "partial", "a/b": "empty"}
    assert len({trap.identity for trap in labelled_traps(results.run.path)}) == 1
    assert all(path.name.isalnum() for path in (results.run.path / "labels").iterdir())
    with pytest.raises(InputError, match="labeller"):
        save_label(results, "  ", *CONTROL, 0, EMPTY)


def test_saves_at_the_same_moment_are_all_kept(results):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda trap: save_label(results, "Ann", *DOSED, trap, EMPTY), range(8)))
    assert [label.trap for label in read_labels(results.run, "Ann")] == list(range(8))


def test_a_label_does_not_pass_to_the_worm_of_a_retake(results):
    unlabelled = read_trap_labels(results.run, "Ann", *CONTROL, 1).revision
    save_label(results, "Ann", *CONTROL, 0, EMPTY)
    land_scene(results.run, CONTROL, scenes()[DOSED], attempt=2)
    assert read_trap_labels(results.run, "Ann", *CONTROL, 0).latest is None
    assert list(labelled_traps(results.run.path)) == []
    analyze_by_truth(
        results.run, {CONTROL: scenes()[DOSED]}, version=AnalysisVersion(results.run, 1)
    )
    with pytest.raises(ConflictError, match="retaken"):
        save_label(results, "Ann", *CONTROL, 1, EMPTY, based_on=unlabelled)


def test_the_queue_offers_each_labeller_the_least_certain_first(results):
    least_certain = results.worms().nsmallest(2, "confidence")[["well", "field", "trap"]]
    first, second = least_certain.itertuples(index=False, name=None)
    assert [one[:3] for one in labelling_queue(results, "Ann")[:2]] == [first, second]
    save_label(results, "Ann", *first, EMPTY)
    save_label(results, "Ann", *second, traced([(1, 1)]))
    assert labelling_queue(results, "Ann")[0][:3] == second
    assert len(labelling_queue(results, "Bo")) == 16


def test_newer_labels_are_refused_and_never_overwritten(results):
    save_label(results, "Ann", *CONTROL, 0, EMPTY)
    (path,) = results.run.path.glob("labels/*/*.json")
    path.write_text(newer := json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        save_label(results, "Ann", *CONTROL, 1, EMPTY)
    assert path.read_text() == newer


def test_an_outline_that_began_as_the_models_or_a_correction_is_not_independent(results):
    def offered(trap):
        return editable_outline(results.mask(*CONTROL, trap), 1.7).round(2)

    mended, anew = offered(2), offered(3) + 0.37
    mended[::2] += 0.37
    results.correct(*CONTROL, 4, "full", np.roll(results.mask(*CONTROL, 4), 9, axis=1), "Bo")
    for trap, outline in {0: offered(0), 2: mended, 3: anew, 4: offered(4)}.items():
        save_label(results, "Ann", *CONTROL, trap, traced(outline))
    independent = [trap.is_independent for trap in labelled_traps(results.run.path)]
    assert independent == [False, False, True, False]
