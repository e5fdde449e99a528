"""Serves each labeller's own labels, their queue, and the agreement between labellers."""

from datetime import datetime
from typing import Annotated, Self

import numpy as np
from fastapi import APIRouter, Depends, Query
from pydantic import Field

from acquisition.base.errors import NemascopeError
from acquisition.base.problems import Problem
from acquisition.base.strict import StrictModel
from acquisition.store.run_folder import RunFolder
from analysis.labels.queue import labelling_queue
from analysis.labels.reader import LabelledTrap
from analysis.labels.store import (
    Drawing,
    TrapLabels,
    delete_label,
    read_labels,
    read_trap_labels,
    save_label,
)
from analysis.network.model_file import TrapClass
from analysis.training.evaluation.agreement import AgreementTally
from analysis.training.evaluation.summary import Agreement
from service.api.context import TheCaller, TheDaemon, TheRun
from service.api.paths import TRAP_PATH, LatestResults, TheTrap

router = APIRouter(tags=["labels"])


async def _labeller(caller: TheCaller) -> str:
    """Leaves out the token's name, so that a person's labels follow them to another computer."""
    return caller.person or caller.actor()


Labeller = Annotated[str, Depends(_labeller)]


class Precondition(StrictModel):
    """Makes a write depend on the label being as the client last saw it."""

    based_on: Annotated[str, Field(max_length=100)] | None = None
    """The `revision` of the label that you read, or the trap's `digest` if there was none.

    The request gets 409 if that is out of date. Without it, the label is replaced regardless.
    """


class SavedLabel(Drawing):
    """The labeller's latest drawing of a trap."""

    labeller: str
    well: str
    field: int
    trap: int
    saved_at: datetime
    revision: str
    finished: Drawing | None
    """The label that is trained on. A draft leaves it in force until it is itself finished."""

    @classmethod
    def of(cls, labels: TrapLabels) -> Self | None:
        if labels.latest is None:
            return None
        finished = labels.finished and labels.finished.model_dump(include=set(Drawing.model_fields))
        latest = labels.latest.model_dump(include=set(cls.model_fields))
        return cls.model_validate(latest | {"revision": labels.revision, "finished": finished})


class ListedTrap(StrictModel):
    """One trap in a labeller's queue."""

    well: str
    field: int
    trap: int
    trap_class: TrapClass
    confidence: float | None = None
    """The model's confidence, for a trap that is still to do."""
    draft: bool = False


class LabelQueue(StrictModel):
    """One labeller's traps of one run."""

    to_do: list[ListedTrap]
    """Drafts, and then the model's least certain traps first."""
    done: list[ListedTrap]
    """Finished labels, the latest first."""


class LabelledRun(StrictModel):
    """A run with finished labels, and how many it has."""

    id: str
    name: str
    traps: int | None = None
    full_worms: int | None = None
    labellers: list[str] = []
    problem: Problem | None = None
    """Why its labels cannot be read. The counts are then null."""


@router.get("/labels")
def list_labelled_runs(daemon: TheDaemon) -> list[LabelledRun]:
    """Lists the runs with finished labels, or with labels that cannot be read, newest first."""
    daemon.catalog.rescan_if_changed()
    runs = []
    for summary in daemon.catalog.summaries():
        folder = daemon.data_dir / summary.id
        try:
            labels = read_labels(RunFolder(folder)) if (folder / "labels").is_dir() else []
        except NemascopeError as error:
            runs.append(LabelledRun(id=summary.id, name=summary.name, problem=Problem.of(error)))
            continue
        if labels := [label for label in labels if label.complete]:
            worms = {(label.key, label.trap) for label in labels if label.trap_class == "full"}
            runs.append(
                LabelledRun(
                    id=summary.id,
                    name=summary.name,
                    traps=len({(label.key, label.trap) for label in labels}),
                    full_worms=len(worms),
                    labellers=sorted({label.labeller for label in labels}),
                )
            )
    return runs


@router.get("/runs/{run_id}/label-queue")
def get_label_queue(results: LatestResults, labeller: Labeller) -> LabelQueue:
    """Lists the traps of the person in the Nemascope-Person header, or of the token's holder."""
    labels = sorted(read_labels(results.run, labeller), key=lambda label: label.saved_at)
    drafts = {(*label.key, label.trap) for label in labels if not label.complete}
    to_do = [
        ListedTrap(**trap._asdict(), draft=trap[:3] in drafts)
        for trap in labelling_queue(results, labeller)
    ]
    return LabelQueue(
        to_do=sorted(to_do, key=lambda trap: not trap.draft),
        done=[
            ListedTrap(**label.key._asdict(), trap=label.trap, trap_class=label.trap_class)
            for label in reversed(labels)
            if label.complete
        ],
    )


@router.get("/runs/{run_id}/agreement")
def get_agreement(run: TheRun) -> list[Agreement]:
    """Scores each pair of labellers on the traps that both have finished."""
    tally, no_pixels = AgreementTally(), np.empty((0, 0, 0), np.uint16)
    labels = [label for label in read_labels(run) if label.complete]
    if len({label.labeller for label in labels}) < 2:
        return []
    for label in labels:
        tally.add(
            LabelledTrap(
                identity=f"{label.key}/{label.trap}",
                planes=no_pixels,
                pixel_size_um=label.crop.pixel_size_um,
                trap_class=label.trap_class,
                mask=label.mask(),
                labeller=label.labeller,
                rig_name=run.record.rig_name,
            )
        )
    return list(tally.pairs())


@router.get(TRAP_PATH + "/label")
def get_label(run: TheRun, place: TheTrap, labeller: Labeller) -> SavedLabel | None:
    """Returns the caller's own label, or null."""
    return SavedLabel.of(read_trap_labels(run, labeller, *place))


@router.put(TRAP_PATH + "/label")
def put_label(
    results: LatestResults,
    place: TheTrap,
    labeller: Labeller,
    drawing: Drawing,
    precondition: Annotated[Precondition, Query()],
) -> SavedLabel | None:
    """Saves the caller's label. Other people's labels and the worm's measures stay as they are."""
    return SavedLabel.of(save_label(results, labeller, *place, drawing, precondition.based_on))


@router.delete(TRAP_PATH + "/label", status_code=204)
def remove_label(
    run: TheRun, place: TheTrap, labeller: Labeller, precondition: Annotated[Precondition, Query()]
) -> None:
    """Deletes the caller's label and draft."""
    delete_label(run, labeller, *place, precondition.based_on)
