import json
import shutil
import zipfile

import numpy as np
import pytest

import nemascope
from acquisition.base.errors import InputError, StoreError
from acquisition.config.request import RunRequest
from acquisition.store.journal import utc_now
from analysis.report.study_header import Approval, StudyHeader
from analysis.study.package import check_package, write_manifest, zipped
from analysis.study.recompute import recompute_study
from analysis.study.tables import read_table
from tests.support.analyzed_runs import analyzed_run, dose_map
from tests.support.campaign import screen_chips
from tests.support.reports import write_study


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    data = tmp_path_factory.mktemp("package")
    write_study([data / run_id for run_id in screen_chips(data, "=NA", (1, 1))], data / "study")
    approval = Approval(by="Ana", at=utc_now(), statement="Reviewed")
    write_manifest(data / "study", StudyHeader(name="study", approval=approval))
    return data / "study"


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "study")


def changed(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


def test_a_changed_byte_in_any_file_names_that_file(folder):
    assert check_package(folder).problems == []
    rng = np.random.default_rng(0)
    for file in list(folder.iterdir()):
        content = file.read_bytes()
        some = [0, len(content) - 1, *rng.integers(len(content), size=3)]
        for place in range(len(content)) if file.name == "manifest.json" else some:
            file.write_bytes(changed(content, place))
            [problem] = check_package(folder).problems
            assert file.name in problem
        file.unlink()
        assert file.name in check_package(folder).problems[0]
        file.write_bytes(content)
    (folder / "more.csv").write_text("1")
    assert check_package(folder).problems == ["more.csv is not part of the package."]
    with pytest.raises(InputError, match="holds an approved study"):
        write_study([], folder)


def test_a_changed_byte_anywhere_in_the_zip_file_is_found(folder, tmp_path):
    (path := tmp_path / "study.zip").write_bytes(content := zipped(folder))
    assert check_package(path).problems == []
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    for member in members:
        path.write_bytes(changed(content, member.header_offset + 60 + member.compress_size // 2))
        assert member.filename in check_package(path).problems[0]
    for place in (*range(50), *range(len(content) - 250, len(content))):
        path.write_bytes(changed(content, place))
        assert check_package(path).problems


def test_the_estimates_follow_from_the_traps_and_from_nothing_else(folder, monkeypatch):
    monkeypatch.setattr("analysis.study.recompute.RELATIVE_TOLERANCE", 0)  # on this one computer
    found = recompute_study(folder)
    assert found.differences == [] and found.compared > 50
    traps = read_table("traps.csv", (folder / "traps.csv").read_bytes())
    traps.loc[traps.dose == 2, "length_um"] *= 0.95
    traps.to_csv(folder / "traps.csv", index=False)
    assert any("length_um, EC10: estimate" in line for line in recompute_study(folder).differences)


def texts(column):
    return [cell for cell in column if isinstance(cell, str) and cell]


def test_a_written_study_opens_with_the_same_text_as_its_runs(tmp_path):
    typed = {"strain": "+/+", "details": {"lot": "0042", "=x": "1e3", "chip": "07"}}
    plate_map = [each.model_copy(update=typed) for each in dose_map([0, 4], "007")]
    chip = analyzed_run(tmp_path, [0, 4], plate_map=plate_map, request=RunRequest(name="01"))
    chip.exclude("A1", 0, 0, "0815", "-")
    write_study([chip.run.path], tmp_path / "study")
    (tmp_path / "study" / "my notes.csv").write_bytes(b"")
    written, pooled = map(nemascope.open_study, (tmp_path / "study", [chip.run.path]))
    assert written.ranking()["compound"].tolist() == ["007"]
    for table in ("worms", "wells", "compounds", "estimates", "ranking", "audit_trail"):
        read, made = getattr(written, table)(), getattr(pooled, table)()
        assert list(read) == list(made)
        for column in made:
            assert texts(read[column]) == texts(made[column]), (table, column)


@pytest.mark.parametrize("name", ["summary.json", "settings.json", "wells.csv"])
@pytest.mark.parametrize("content", [b"", b'{"chips": 1, "\xff'])
def test_opening_a_study_names_its_damaged_file(folder, name, content):
    (folder / name).write_bytes(content)
    with pytest.raises(StoreError, match=f"{name}.* cannot be read"):
        nemascope.open_study(folder)


def test_an_approved_study_opens_only_with_the_tables_that_were_approved(folder, tmp_path):
    (folder / "my notebook.ipynb").write_text("{}")
    assert len(nemascope.open_study(folder).wells()) == 16
    wells = folder / "wells.csv"
    wells.write_bytes(wells.read_bytes().replace(b"A3", b"A9"))
    (package := tmp_path / "study.zip").write_bytes(zipped(folder))
    for source in (folder, package):
        with pytest.raises(StoreError, match=r"wells\.csv has been changed"):
            nemascope.open_study(source)
    wells.unlink()
    with pytest.raises(StoreError, match=r"wells\.csv is missing"):
        nemascope.open_study(folder)


def test_an_approved_study_does_not_open_without_its_manifest(folder):
    summary = json.loads((folder / "summary.json").read_bytes())
    summary["study"]["approval"] = json.loads((folder / "manifest.json").read_bytes())["approval"]
    (folder / "summary.json").write_text(json.dumps(summary))
    (folder / "manifest.json").unlink()
    with pytest.raises(StoreError, match=r"manifest\.json"):
        nemascope.open_study(folder)
