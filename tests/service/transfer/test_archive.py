import json
import shutil
from contextlib import contextmanager
from itertools import count

import fsspec
import numpy as np
import pytest
import yaozarrs

from acquisition.base.errors import ConflictError, StoreError
from acquisition.config.files import find_named, read_toml
from acquisition.config.protocol import Protocol
from acquisition.store.events import ReportRequested, StateChanged
from acquisition.store.formats import dump_sealed
from acquisition.store.run_folder import RunFolder
from acquisition.store.verify import verify_run
from service.transfer import copying, location
from service.transfer.archive import Archive
from service.transfer.location import ArchiveUnreachableError, Share, open_location
from service.transfer.remote import RemoteRun
from service.transfer.removal import remove_local_pixels
from service.transfer.restoring import fetch_run
from tests.support.results import worms_csv
from tests.support.runs import CHIP, create_run, land_field, noise_frames
from tests.support.transfer import (
    FRAME,
    KEYS,
    assert_same_pixels,
    damage,
    flipped,
    lose_field,
    nemascope,
    noise_run,
    with_results,
)


@pytest.fixture
def run(tmp_path):
    return with_results(noise_run(tmp_path / "data"))


@pytest.fixture
def share(tmp_path):
    (folder := tmp_path / "share [1] µ").mkdir()
    return folder


@pytest.fixture(params=["share", "s3"])
def far(request, share):
    """An address, and independent access to what lies there."""
    if request.param == "share":
        return str(share), fsspec.filesystem("file")
    server = request.getfixturevalue("s3")
    return server.new_prefix(), server.files


def update(run, url, recheck=False, **options):
    archive = Archive(run, open_location(str(url)), **options)
    with archive.claimed():
        return archive.update(recheck)


def at_step(number, action):
    turns = count()

    @contextmanager
    def turn():
        if next(turns) == number:
            action()
        yield

    return turn


def test_a_copy_comes_back_bit_for_bit_and_is_sent_once(run, far, tmp_path):
    url, _ = far
    assert "4 of 4 fields verified" in nemascope("archive", run.path, "--to", url)
    assert "0 files sent" in nemascope("archive", run.path, "--to", url)
    nemascope("restore", f"{url}/{run.record.id}", "--data", tmp_path / "back")
    back = RunFolder(tmp_path / "back" / run.record.id)
    assert_same_pixels(run, back)
    assert back.journal.entries() == run.journal.entries()


@pytest.mark.parametrize("name", [FRAME, "plate.ome.zarr/A/1/1/zarr.json", "run.json"])
def test_one_damaged_object_is_named_and_repaired(run, far, name):
    url, files = far
    update(run, url)
    path = f"{url}/{run.record.id}/{name}"
    files.pipe_file(path, flipped(files.cat_file(path)))
    assert f"{name} was damaged" in nemascope("archive", run.path, "--to", url)
    assert files.cat_file(path) == (run.path / name).read_bytes()


def test_an_upload_resumes_after_the_server_was_killed_midway(run, s3, tmp_path):
    url = s3.new_prefix()
    with pytest.raises(ArchiveUnreachableError, match="Check the connection"):
        update(run, url, throttle=at_step(39, s3.kill))
    s3.start()
    assert list(RemoteRun(open_location(url) / run.record.id).fields) == KEYS[:1]
    report = update(run, url)
    assert report.is_current
    assert report.files_sent < 3 * 13 + 9  # three fields, and the results
    assert_same_pixels(run, fetch_run(f"{url}/{run.record.id}", tmp_path / "back"))


def test_a_wrong_address_or_key_is_named(run, s3, monkeypatch):
    assert "s3://BUCKET" in nemascope("archive", run.path, "--to", "s3://", fails=True)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    assert "credentials" in nemascope("archive", run.path, "--to", s3.new_prefix(), fails=True)


def test_a_share_never_shows_half_a_field(run, share, tmp_path):
    def unplug():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        update(run, share, throttle=at_step(39, unplug))
    copy = RunFolder(share / run.record.id)
    assert (verify_run(copy).intact, verify_run(copy).problems) == (KEYS[:1], {})
    update(run, share)
    assert_same_pixels(run, copy)
    yaozarrs.validate_zarr_store(copy.plate_folder.rename(tmp_path / "plate"))  # it globs [1]


def test_a_server_that_corrupts_writes_gets_nothing_removed(run, share, monkeypatch):
    write = Share.write

    def corrupting(self, name, size, blocks):
        content = b"".join(blocks)
        write(self, name, size, [flipped(content) if name == "0/c.1.1.2.0.0" else content])

    monkeypatch.setattr(Share, "write", corrupting)
    output = nemascope("archive", run.path, "--to", share, "--remove-local", fails=True)
    assert "reads back differently" in output
    assert (run.landed_fields(), RunFolder(share / run.record.id).landed_fields()) == (KEYS, [])


def test_local_damage_or_loss_never_reaches_the_copy_which_restores_it(run, share):
    update(run, share)
    damage(run.path / FRAME)
    lose_field(run, KEYS[2])
    assert "Field A1-1 was not sent, because here it is damaged" in nemascope(
        "archive", run.path, "--to", share, fails=True
    )
    assert verify_run(RunFolder(share / run.record.id)).intact == KEYS
    nemascope("restore", share / run.record.id, "--data", run.path.parent)
    assert verify_run(run).intact == KEYS


def test_retaken_and_withdrawn_fields_are_followed(run, far, tmp_path):
    url, files = far
    update(run, url)
    land_field(run, KEYS[0], noise_frames(seed=9), attempt=2)
    run.withdraw(KEYS[2])
    run.withdraw(KEYS[3])
    assert update(run, url).is_current
    assert_same_pixels(run, fetch_run(f"{url}/{run.record.id}", tmp_path / "back"))
    plate = json.loads(files.cat_file(f"{url}/{run.record.id}/plate.ome.zarr/zarr.json"))
    assert [well["path"] for well in plate["attributes"]["ome"]["plate"]["wells"]] == ["A/1"]
    assert len(files.ls(f"{url}/{run.record.id}/superseded")) == 3


@pytest.mark.parametrize("turn", [3, 14])
def test_a_retake_during_the_upload_leaves_no_mixture(run, share, turn):
    retake = at_step(turn, lambda: land_field(run, KEYS[0], noise_frames(seed=9), attempt=2))
    report = update(run, share, throttle=retake)
    assert (report.is_current, report.problems) == (False, [])
    assert verify_run(RunFolder(share / run.record.id)).intact == KEYS[1:]
    assert update(run, share).is_current
    assert_same_pixels(run, RunFolder(share / run.record.id))


def test_removal_keeps_the_results_and_can_be_undone(results, far):
    (url, files), run, table = far, results.run, worms_csv(results)
    run.journal.append(StateChanged(state="cancelled"))
    assert "removed the pixels of 2" in nemascope(
        "archive", run.path, "--to", url, "--remove-local"
    )
    assert (run.landed_fields(), worms_csv(results)) == ([], table)
    assert "2 of 2 fields verified" in nemascope("archive", run.path, "--to", url)
    assert files.exists(f"{url}/{run.record.id}/plate.ome.zarr/A/2/zarr.json")
    nemascope("restore", f"{url}/{run.record.id}", "--data", run.path.parent)
    assert (len(verify_run(run).intact), worms_csv(results)) == (2, table)


def test_damage_to_the_only_copy_is_reported(run, share, tmp_path):
    nemascope("archive", run.path, "--to", share, "--remove-local")
    damage(share / run.record.id / FRAME)
    for command in (
        ("archive", run.path, "--to", share),
        ("restore", share / run.record.id, "--data", tmp_path / "back"),
    ):
        assert "A1-1 is missing or damaged" in nemascope(*command, fails=True)
    assert len(RunFolder(tmp_path / "back" / run.record.id).landed_fields()) == 3


def test_an_old_receipt_is_no_ground_for_removal(run, share):
    update(run, share)
    shutil.rmtree(share / run.record.id)
    archive = Archive(run, Share(share))
    archive.update(recheck=False)
    with pytest.raises(ConflictError, match="nothing was removed"):
        remove_local_pixels(archive, "test")
    nemascope("archive", run.path, "--to", share, "--quick", "--remove-local")
    assert verify_run(RunFolder(share / run.record.id)).intact == KEYS


def test_unsafe_removals_and_destinations_are_refused(run, share, tmp_path):
    unfinished = noise_run(tmp_path / "data", "interrupted", KEYS[:1])
    (tmp_path / "unmounted").mkdir()
    for path, to, cause in [
        (unfinished.path, share, "still needed"),
        (run.path, run.path.parent, "own folder"),
        (run.path, run.path / "copy", "own folder"),
        (run.path, tmp_path / "absent" / "runs", "Mount the share"),
        (run.path, tmp_path / "unmounted" / "runs", "Mount the share"),
        (run.path, "nonsense://runs", "s3://BUCKET/PREFIX"),
    ]:
        assert cause in nemascope("archive", path, "--to", to, "--remove-local", fails=True)
    assert (run.landed_fields(), unfinished.landed_fields()) == (KEYS, KEYS[:1])


def test_a_new_folder_is_made_on_a_share_that_is_in_use(run, share):
    (share / "notes.txt").touch()
    assert "4 of 4 fields verified" in nemascope("archive", run.path, "--to", share / "2027")


def test_two_uploads_of_one_run_do_not_overlap(run, share):
    with Archive(run, Share(share)).claimed(), pytest.raises(ConflictError, match="being uploaded"):
        update(run, share)


def test_work_done_on_the_copy_is_not_overwritten(results, share):
    run = results.run
    update(run, share)
    copy = RunFolder(share / run.record.id)
    for side, name in ((run, "ours"), (copy, "theirs")):
        (side.path / "analysis/2").mkdir()
        (side.path / "analysis/2/version.json").write_text(name)
        side.journal.append(ReportRequested(actor=name))
    assert "different analysis" in update(run, share).problems[0]
    assert (copy.path / "analysis/2/version.json").read_text() == "theirs"
    (kept,) = copy.path.glob("journal.jsonl.before-*")
    assert "theirs" in kept.read_text()


def test_a_file_larger_than_a_block_is_streamed(run, far, monkeypatch, tmp_path):
    for module in (location, copying):
        monkeypatch.setattr(module, "BLOCK_BYTES", 5 << 20)  # the smallest part that S3 takes
    (run.path / "movie.avi").write_bytes(content := np.random.default_rng(0).bytes(11 << 20))
    assert update(run, far[0]).is_current
    back = fetch_run(f"{far[0]}/{run.record.id}", tmp_path / "back")
    assert (back.path / "movie.avi").read_bytes() == content


def test_a_restore_never_leaves_its_folder(run, share, tmp_path):
    update(run, share)
    record = share / run.record.id / "run.json"
    record.write_bytes(dump_sealed(run.record.model_copy(update={"id": "../elsewhere"})))
    output = nemascope("restore", record.parent, "--data", tmp_path / "back", fails=True)
    assert "no valid run id" in output
    assert not (tmp_path / "elsewhere").exists()


def test_pixels_are_fetched_only_while_they_are_analysed(run, share):
    update(run, share)
    with RemoteRun(Share(share) / run.record.id).working_copy() as copy:
        with copy.pixels(KEYS[:1]):
            field = copy.run.open_field(KEYS[0])
            assert np.array_equal(field.read("gfp"), run.open_field(KEYS[0]).read("gfp"))
            with pytest.raises(StoreError):
                copy.run.open_field(KEYS[1]).read("gfp")
        assert not list(copy.run.plate_folder.rglob("c.*"))


def test_an_archived_run_is_analysed_like_a_local_one(results, s3):
    url, run = s3.new_prefix(), results.run
    shutil.rmtree(run.path / "analysis")
    update(run, url)
    nemascope("analyze", f"{url}/{run.record.id}", run.path)
    table = s3.files.cat_file(f"{url}/{run.record.id}/analysis/1/worms.csv")
    assert table == (run.path / "analysis/1/worms.csv").read_bytes()
    assert table.count(b"\n") == 17


def test_a_whole_chip_stays_under_ten_thousand_files(tmp_path, results, share):
    standard = read_toml(find_named("protocols", "standard"), Protocol)
    run = create_run(tmp_path / "data", protocol=standard)
    land_field(run, KEYS[0], noise_frames(standard))
    update(run, share)

    def files(folder):
        return sum(path.is_file() for path in folder.rglob("*"))

    per_field = files(run.field_folder(KEYS[0])) + files(results.field_result("A1", 0).folder)
    others = files(share) - files(run.field_folder(KEYS[0])) + len(CHIP.wells) + CHIP.rows
    assert len(CHIP.wells) * CHIP.fields_per_well * per_field + others + 100 < 10_000
