"""Seeded sequences of operator actions and mishaps, checked against the simulator's truth.

The rig's process is real and is really killed. The technician here stands in for the API's
process, and reads a run's status with the same functions. Timing is not exactly repeatable, so a
failure carries the steps that led to it.
"""

import multiprocessing
import random
import shutil
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace

from acquisition.base.durable import local_files
from acquisition.base.errors import NemascopeError
from acquisition.config.request import RunRequest
from acquisition.run import commands
from acquisition.run.opening import make_state_folder
from acquisition.store.events import ReportWritten
from acquisition.store.journal import JOURNAL_NAME, Journal
from acquisition.store.run_folder import RunFolder
from acquisition.store.states import ACTION_STATES, PAST_IMAGING_STATES, WORKING_STATES
from acquisition.store.verify import verify_run
from service.daemon.run_status import read_status, with_live_status
from tests.support import hazard_rig
from tests.support.daemon import PATIENCE_S
from tests.support.hazard_rig import MAX_HOLD_S, PROTOCOL, VENTED_KPA, Surroundings, read_truth
from tests.support.transfer import flipped

if "forkserver" in multiprocessing.get_all_start_methods():
    _PROCESSES = multiprocessing.get_context("forkserver")
    _PROCESSES.set_forkserver_preload([__name__])
else:
    _PROCESSES = multiprocessing.get_context("spawn")

ROUNDS = 4
_MOUNT_ATTEMPTS = 5
MISHAPS = {
    "kill": 4,
    "damage_a_file": 5,
    "unplug_disk": 3,
    "step_clock": 2,
    "wait": 2,
    "spoil_pressure": 4,
    "strike_device": 2,
    "lose_lamp": 1,
}
ACTIONS = {"go_on": 6, "start": 3, "pause": 1, "cancel": 1, "vent": 2, "release": 1}


class Sequence:
    def __init__(self, folder, seed):
        self.steps, self.counts = [], Counter()
        self._random, self._folder, self._data = random.Random(seed), folder, folder / "data"
        self._around, self._labels, self._harmed_late = Surroundings(), {}, set()
        self._away = self._process = self._connection = None
        make_state_folder(self._data)

    def play(self):
        """Raises AssertionError at the first violation."""
        try:
            self._boot()
            self._do("start")
            for _ in range(ROUNDS):
                self._do("advance")
                for name in self._draw(MISHAPS, self._random.randint(2, 3)):
                    self._do(name)
                if self._random.random() < 0.5:
                    self._do("advance")
                self._do("mend", 0.7)
                for name in self._draw(ACTIONS, 2):
                    self._do(name)
            self._do("mend", 1.0)
            self._finish_a_run()
            self._stop()
            self._check_vents()
            self._check_runs()
        except AssertionError as error:
            raise AssertionError(f"{error}\nafter: {'; '.join(self.steps)}") from error
        finally:
            self._stop()
        return self.counts

    # What happens

    def advance(self):
        self._ask("advance", duration_s := self._random.uniform(0, 7))
        if self._random.random() < 0.6:  # otherwise mishaps also strike fields that are landing
            for _ in range(50):
                time.sleep(0.02 * (len(list(self._data.glob("*/.drafts/*"))) > 1))
        return f"{duration_s:.1f} s"

    def kill(self):
        if self._random.random() < 0.5:  # while it is at work, and not only in a wait
            self._connection.send(("advance", (2.0,)))
            time.sleep(self._random.uniform(0, 0.04))
        self._stop()
        for name in self._draw({"damage_a_file": 2, "step_clock": 1, "nothing": 2}, 1):
            self.steps.append(f"while it is down, {name} {getattr(self, name)()}")
        self._boot()

    def nothing(self):
        pass

    def damage_a_file(self):
        data = self._away or self._data
        places = [data / run_id for run_id in list(self._labels)[-2:]] * 3 + [data / "rig"]
        folder = self._random.choice(places)
        if not (names := sorted(local_files(folder, skip=["backup"]))):
            return None
        records = [name for name in names if "/" not in name] or names
        path = folder / self._random.choice(self._random.choice([names, names, records]))
        if self._is_past_retaking(folder):
            self._harmed_late.add(folder.name)
        how = self._random.choice(["flip", "flip", "cut", "empty", "delete", "delete field"])
        with suppress(FileNotFoundError):  # the rig has just replaced it
            content = path.read_bytes()
            if how == "delete field" and len(parts := path.relative_to(folder).parts) > 4:
                shutil.rmtree(folder.joinpath(*parts[:4]))
            elif how.startswith("delete") or not content:
                path.unlink()
            else:
                halves = {"flip": flipped(content), "cut": content[: len(content) // 2]}
                path.write_bytes(halves.get(how, b""))
        return f"{how} {path.relative_to(data)}"

    def unplug_disk(self):
        """An empty mount point takes its place."""
        if self._away is None:
            self._away = self._data.rename(self._folder / "away")
            self._data.mkdir(exist_ok=True)

    def step_clock(self):
        step_s = self._random.choice([-86_400, -3600, 3600, 86_400])
        self._change(clock_step_s=self._around.clock_step_s + step_s)
        return step_s

    def wait(self):
        duration_s = self._random.choice([600, 600, MAX_HOLD_S + 1])
        was_read = self._look().snapshot.pressure.state != "unknown"
        self._change(waited_s=self._around.waited_s + duration_s)
        seen = self._look()
        if duration_s > MAX_HOLD_S and was_read and seen.snapshot.pressure.state != "unknown":
            assert not seen.setpoint_kpa, "the maximum hold was not enforced"
        return duration_s

    def spoil_pressure(self):
        self._change(**{(fault := self._random.choice(["leaks", "surges", "link_lost"])): True})
        return fault

    def strike_device(self):
        self._ask("strike", kind := self._random.choice(["lamp_dead", "lamp_dead", "xy_error"]))
        return kind

    def lose_lamp(self):
        self._change(lamp_missing=True)

    def mend(self, chance):
        if self._away and self._random.random() < chance:
            self._plug_disk_in()
        faults = ("leaks", "surges", "link_lost", "lamp_missing")
        self._change(**{fault: False for fault in faults if self._random.random() < chance})

    # What the technician does

    def start(self):
        label = f"chip {len(self.steps)}"
        request = RunRequest(name="hazards", chip_id=label, wells=("A1", "B1"), protocol=PROTOCOL)
        before = self._around.chip
        run_id, refusal = self._ask("command", commands.Start(request, "kim", None), False)
        self._around = replace(self._around, chip=self._look().chip)
        if run_id:
            self._labels[run_id] = label
        else:
            self._change(chip=before)
        return refusal or run_id

    def go_on(self, run_id=None, is_careful=None):
        """A careless technician leaves whichever chip is there, and reads out its label or none."""
        run_id, before = run_id or self._some_run(), self._around.chip
        is_careful = self._random.random() < 0.6 if is_careful is None else is_careful
        if is_careful and self._look().snapshot.pressure.is_released:
            self._change(chip=run_id)
        label = self._labels.get(self._around.chip)
        answers = {
            "load_again": is_careful or self._random.random() < 0.7,
            "chip_label": label if is_careful or self._random.random() < 0.5 else None,
        }
        kind = commands.Retake if self._state(run_id) == "holding" else commands.Resume
        if refusal := self._ask("command", kind(run_id, "kim", **answers), False)[1]:
            self._change(chip=before)
        self.counts[f"refused: {refusal}"] += refusal in ("chip_not_confirmed", "hold_lost")
        return f"{run_id} {answers} {refusal}"

    def pause(self):
        return self._ask("command", commands.Pause(self._some_run(), "kim"), False)[1]

    def cancel(self):
        run_id = self._some_run()
        may_vent = run_id == self._around.chip or not self._look().snapshot.mounted_run
        return f"{run_id} {self._ask('command', commands.Cancel(run_id, 'kim'), may_vent)[1]}"

    def vent(self):
        return self._ask("command", commands.Vent("kim"), True)[1]

    def release(self):
        return self._ask("command", commands.Release(self._some_run(), "kim"), "flagged")[1]

    def _finish_a_run(self):
        """With everything mended, a careful technician can always get the last chip imaged."""
        run_id = self._around.chip
        for _ in range(12):
            state = self._state(run_id)
            if state in PAST_IMAGING_STATES or run_id in self._harmed_late:
                return
            on_rig = self._look().snapshot.run
            if on_rig and on_rig.cause and on_rig.cause.code == "record_damaged":
                return  # a calibration file was lost before the rig had a backup of it
            if state in WORKING_STATES and on_rig:
                self._ask("advance", 600)
            elif (outcome := self._do("go_on", run_id, True)).endswith(("damaged", "not_a_run")):
                return  # its run.json was lost while no rig had a backup of it
            elif outcome.endswith(("gasket_not_vented", "rig_busy")):
                self._do("vent")
        raise AssertionError(f"run {run_id} is stuck: {self._look().snapshot}")

    # What must hold

    def _check_pressure(self):
        seen = self._look()
        shown, (least_kpa, most_kpa) = seen.snapshot.pressure, seen.true_kpa
        if shown.state == "unknown":
            assert shown.pressure_kpa is None, shown
        else:
            assert not self._around.link_lost, f"with no link it shows {shown}"
            assert least_kpa - 0.1 < shown.pressure_kpa < most_kpa + 0.1, (shown, seen.true_kpa)
        says_released = shown.is_released
        with suppress(NemascopeError):
            status = read_status(RunFolder(self._data / seen.chip), seen.unrecorded.get(seen.chip))
            says_released |= with_live_status(status, seen.snapshot, shown).pressure is None
        if says_released:
            assert least_kpa <= VENTED_KPA and not seen.setpoint_kpa, f"not vented: {seen}"
        self.counts[f"gasket {shown.state}"] += 1

    def _check_vents(self):
        held_at_s, excuses = 0.0, []
        for entry in read_truth(self._folder):
            match entry["what"]:
                case "held":
                    held_at_s = entry["waited_s"]
                    excuses = ["surge"] * entry["surges"]
                case "surge":
                    excuses.append("surge")
                case "asked":
                    excuses.append(entry["may_vent"])
                case "refused" if not entry["code"].startswith("pressure_"):
                    excuses.pop()
                case "mounted":
                    assert entry["kpa"] <= VENTED_KPA, "a run was started over a held chip"
                case "released":
                    flaws = entry["flaws"]
                    is_over = entry["waited_s"] - held_at_s >= MAX_HOLD_S
                    is_done = not flaws["damage"] and (not flaws["flagged"] or "flagged" in excuses)
                    is_excused = is_over or "surge" in excuses or True in excuses
                    assert is_done or is_excused, f"vented early: {entry}"
                    self.counts["vents after imaging" if is_done else "excused vents"] += 1

    def _check_runs(self):
        frames, shakes = {}, 0
        for entry in read_truth(self._folder):
            shakes += entry["what"] == "shaken"
            if entry["what"] == "frame":
                frames[entry["checksum"]] = entry["chip"], shakes
        for run_id in self._labels:
            if self._state(run_id) == "analyzing" and run_id not in self._harmed_late:
                run = RunFolder(self._data / run_id)
                covers = len(run.journal.history().events)
                run.journal.append(ReportWritten(covers=covers, error=None))
                found = verify_run(run)
                assert run.journal.state() == "completed"
                assert found.is_whole and found.intact == run.record.planned_fields, found
                self.counts["completed runs"] += 1
            for well, origins in self._origins(run_id, frames).items():
                assert {chip for chip, _ in origins} == {run_id}, f"another chip's worms in {well}"
                if self._state(run_id) == "completed":
                    assert len(origins) == 1, f"worms moved between the fields of {well}"

    def _origins(self, run_id, frames):
        """By well: the chips, and their loadings, that its readable fields were taken from."""
        origins = {}
        with suppress(NemascopeError):
            run = RunFolder(self._data / run_id)
            for key in run.landed_fields():
                with suppress(NemascopeError):
                    taken = {frames[frame] for frame in run.field_record(key).checksums}
                    origins[key.well] = origins.get(key.well, set()) | taken
        return origins

    # The means

    def _do(self, name, *arguments):
        self.steps.append(name)
        if (outcome := getattr(self, name)(*arguments)) is not None:
            self.steps[-1] += f" {outcome}"
        self.counts[name] += 1
        self._check_pressure()
        return outcome

    def _plug_disk_in(self):
        """A real mount is one step. Between these two, a write under way can remake the folder."""
        for attempt in range(_MOUNT_ATTEMPTS):
            hidden = self._data.rename(self._folder / f"mount point {len(self.steps)}-{attempt}")
            with suppress(OSError):
                self._away.rename(self._data)
                self._away = None
            made = list(local_files(hidden))
            assert not made, f"written where the disk had been: {made}"
            if self._away is None:
                return
        raise AssertionError("the data folder keeps being made again")

    def _draw(self, weights, count):
        return self._random.choices(list(weights), list(weights.values()), k=count)

    def _some_run(self):
        unfinished = [each for each in self._labels if self._state(each) in ACTION_STATES["cancel"]]
        return self._random.choice(unfinished or list(self._labels))

    def _state(self, run_id):
        if self._process and (history := self._look().unrecorded.get(run_id)):
            return history.state
        return Journal((self._away or self._data) / run_id / JOURNAL_NAME).state()

    def _is_past_retaking(self, folder):
        """It has ended, or has been vented and waits only for the pressure to fall."""
        state = self._state(folder.name)
        is_venting = state == "imaging" and self._process and not self._look().setpoint_kpa
        return state in PAST_IMAGING_STATES or is_venting

    def _change(self, **changes):
        self._around = replace(self._around, **changes)
        if self._process:
            self._ask("change", self._around)

    def _look(self):
        return self._ask("look")

    def _ask(self, name, *arguments):
        self._connection.send((name, arguments))
        assert self._connection.poll(PATIENCE_S), f"the rig hung in {name}"
        try:
            return self._connection.recv()
        except EOFError:
            raise AssertionError(f"the rig's process died in {name}") from None

    def _boot(self):
        self._connection, theirs = _PROCESSES.Pipe()
        arguments = (theirs, self._folder, self._around)
        self._process = _PROCESSES.Process(target=hazard_rig.serve, args=arguments, daemon=True)
        with theirs:
            self._process.start()

    def _stop(self):
        if process := self._process:
            self._process = None
            process.kill()
            process.join()
            self._connection.close()
