"""Runs `nemascope calibrate`, which opens the rig itself, with no daemon."""

from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from acquisition.base.errors import InputError
from service.cli.options import DataFolder, local_actor, split_list
from service.cli.rig_access import RigName, print_checks, sole_use_of

if TYPE_CHECKING:
    from acquisition.calibration.records import CalibrationRecord
    from acquisition.run.controller import RunController

Position = tuple[float, float, float] | None
VIEW_FILE = "view.png"


class Direction(StrEnum):
    """Says whether the traps run along a row of wells or along a column."""

    row = "row"
    column = "column"


def _position(what: str) -> object:
    return typer.Option(metavar="X Y Z", help=f"The stage position (µm) that shows {what}.")


def calibrate(
    rig: RigName,
    data: DataFolder,
    chip: Annotated[str | None, typer.Option(help="The chip type. Default: the rig's.")] = None,
    rows: int | None = None,
    columns: int | None = None,
    traps_run_along: Annotated[
        Direction | None, typer.Option(help="Needed if there are as many rows as columns.")
    ] = None,
    heights: Annotated[
        str | None, typer.Option(help="Trap heights in µm, from the entrance, such as 90,65,45.")
    ] = None,
    keep_chip_file: Annotated[
        bool, typer.Option("--keep-chip-file", help="Trust the chip file. Measure only the rig.")
    ] = False,
    a1: Annotated[Position, _position("A1's fiducial")] = None,
    a1_traps: Annotated[Position, _position("A1's traps, if they are far from it")] = None,
    last_well: Annotated[Position, _position("the last well's traps or fiducial")] = None,
) -> None:
    """Measure the mounted chip, the light and the timings, and prove the trigger.

    With both --a1 and --last-well it asks nothing, and accepts the result if every check passes.
    """
    from pydantic import ValidationError

    from acquisition.base.strict import describe_problems
    from acquisition.calibration.page import describe
    from acquisition.calibration.records import CalibrationRequest
    from acquisition.calibration.store import PAGE_FILE, CalibrationStore
    from acquisition.config.rig import load_rig, state_folder
    from acquisition.run import setup_steps as steps
    from acquisition.run.opening import open_controller

    settings, asks = load_rig(rig), not (a1 and last_well)
    store, heights_um = CalibrationStore(settings, state_folder(data)), _heights_um(heights or "")
    if asks and not keep_chip_file:
        known = store.known_chip(chip)
        rows = rows or typer.prompt("Rows of wells", known and known.rows, type=int)
        columns = columns or typer.prompt("Columns of wells", known and known.columns, type=int)
        if rows == columns != 1 and not traps_run_along:
            along_row = typer.confirm("Do the traps run along a row, as from A1 to A2?", None)
            traps_run_along = Direction.row if along_row else Direction.column
    answers = {"chip": chip, "rows": rows, "columns": columns, "keep_chip_file": keep_chip_file}
    answers["traps_run_along"] = traps_run_along and traps_run_along.value
    try:
        request = CalibrationRequest.model_validate(answers)
    except ValidationError as error:
        raise InputError("bad_option", f"{describe_problems(error)}.", "Correct that.") from None

    with sole_use_of(settings, data), closing(open_controller(settings, data)) as controller:
        view = state_folder(data) / VIEW_FILE
        _show(controller, a1, view, "Is A1's fiducial near the middle, and about in focus?")
        typer.echo(controller.set_up(steps.Teach("a1")))
        if a1_traps:
            controller.set_up(steps.MoveTo(a1_traps))
            controller.set_up(steps.Teach("a1_traps"))
        _show(controller, last_well, view, "Does it show the last well's traps, about in focus?")
        typer.echo("Measuring takes a few minutes. The stage will visit every well.")
        draft = controller.set_up(steps.Measure(request))
        for heading, sentence in describe(draft).items():
            typer.echo(f"{heading}: {sentence}")
        print_checks(draft.checks)
        typer.echo(f"The result is drawn over a picture in {store.folder(draft.id) / PAGE_FILE}")
        passed = all(check.ok for check in draft.checks)
        question = "Does the drawing fit the picture, and do you accept this calibration?"
        if not (typer.confirm(question, passed) if asks else passed):
            typer.echo("Nothing was changed. Mend what failed, and calibrate again.")
            raise typer.Exit(1)
        known_heights = draft.chip.trap.heights_um or settings.trap_heights_um.get(draft.chip.name)
        _accept(controller, draft, heights_um, asks=asks and not (heights_um or known_heights))
    typer.echo(f"The calibration is stored, for runs on the chip {draft.chip_type}.")


def _show(controller: "RunController", position_um: Position, view: Path, question: str) -> None:
    """Goes to the position, or else saves pictures until the person has moved the stage there."""
    import cv2

    from acquisition.base.durable import storing, write_file
    from acquisition.run.setup_steps import MoveTo, TakePicture

    if position_um is not None:
        controller.set_up(MoveTo(position_um))
        return
    while True:
        picture = controller.set_up(TakePicture())
        with storing(view):
            write_file(view, cv2.imencode(".png", picture)[1].tobytes())
        typer.echo(f"The camera's picture is in {view}. Move the stage, and answer n for another.")
        if typer.confirm(question, default=False):
            return


def _accept(
    controller: "RunController",
    draft: "CalibrationRecord",
    heights_um: tuple[float, ...] | None,
    *,
    asks: bool,
) -> None:
    """Accepts the draft, and asks again after a slip in the heights, to save measuring anew."""
    from acquisition.run.setup_steps import Accept

    sections = len(draft.chip.trap.steps_um) + 1
    while True:
        try:
            if asks:
                question = (
                    f"Heights in µm of the {sections} section(s), from the entrance (or none)"
                )
                heights_um = _heights_um(typer.prompt(question, "", show_default=False))
            controller.set_up(Accept(draft.id, local_actor(), heights_um))
            return
        except InputError as error:
            if not asks:
                raise
            typer.echo(error)


def _heights_um(typed: str) -> tuple[float, ...] | None:
    from pydantic import TypeAdapter, ValidationError

    from acquisition.calibration.records import Heights

    words = [word for word in split_list([typed]) if word.lower() not in ("none", "µm", "um")]
    try:
        return TypeAdapter(Heights).validate_python(words) or None
    except ValidationError:
        raise InputError(
            "bad_heights",
            f"{typed!r} is not a list of trap heights.",
            "Give numbers in µm, such as 90, 65, 45.5.",
        ) from None
