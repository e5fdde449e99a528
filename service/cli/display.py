"""Prints plans, runs and tables in a terminal."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import typer

from acquisition.base.errors import InputError

Json = dict[str, Any]


def say(text: str, *, err: bool = False) -> None:
    """Prints text without control characters, so that no name can steer the terminal."""
    typer.echo("".join(c if c.isprintable() or c == "\n" else " " for c in text), err=err)


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def activity(run: Json) -> str:
    progress, words = run["progress"], [run["state"]]
    if run["state"] == "loading" and progress["cycles_total"]:
        words.append(f"cycle {progress['cycles_done']} of {progress['cycles_total']}")
    if run["state"] == "imaging" and progress["current_well"]:
        words.append(f"{progress['current_well']} field {progress['current_field']}")
    if run["pause_requested"]:
        words.append("about to pause")
    if run["pressure"] and run["pressure"]["pressure_kpa"] is not None:
        words.append(f"{run['pressure']['pressure_kpa']:z.1f} kPa")
    if progress["eta_s"]:
        words.append(f"{duration(progress['eta_s'])} left")
    return ", ".join(words)


def print_plan(plan: Json) -> None:
    if plan["problems"]:
        lines = (f"{problem['message']} {problem['remedy']}" for problem in plan["problems"])
        raise InputError("preflight_failed", "\n".join(lines))
    say(
        f"Protocol {plan['protocol']['name']} on {plan['chip']['name']}: "
        f"{len(plan['wells'])} wells, {plan['fields_total']} fields, "
        f"{duration(plan['loading_s'])} of loading, {duration(plan['imaging_s'])} of imaging, "
        f"{plan['disk_needed_bytes'] / 1e9:.1f} GB of {plan['disk_free_bytes'] / 1e9:.0f} GB free."
    )
    for warning in plan["warnings"]:
        say(f"Warning: {warning['message']} {warning['remedy']}")


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in [header, *rows]:
        say("  ".join(map(str.ljust, row, widths)).rstrip())


def gasket_line(pressure: Json) -> str:
    kpa = pressure["pressure_kpa"]
    words = [
        pressure["state"].replace("_", " "),
        "not measured" if kpa is None else f"{kpa:z.1f} kPa",
    ]
    if pressure["state"] not in ("vented", "valve_closed"):
        words.append("do not open it")
    return f"Gasket:   {', '.join(words)}. {pressure['warning'] or ''}".rstrip()


def print_status(run: Json, pressure: Json | None = None) -> None:
    """Prints a run's status, with the gasket's `pressure` if given, or else the run's own."""
    progress = run["progress"]
    lines = [
        f"{run['id']}  {' '.join(run['name'].split())}",
        f"State:    {activity(run)}",
        f"Fields:   {progress['fields_stored']} of {progress['fields_total']} stored, "
        f"{progress['fields_analyzed']} analysed",
        f"Folder:   {run['path']}",
    ]
    if upload := run["upload"]:
        lines.append(
            f"Upload:   {upload['state']}, {upload['fields_verified']} fields verified at "
            f"{upload['destination']} {upload['error'] or ''}".rstrip()
        )
    if cause := run["cause"]:
        lines.append(f"Cause:    {cause['message']} {cause['remedy']} [{cause['code']}]")
    if pressure := pressure or run["pressure"]:
        lines.append(gasket_line(pressure))
    if run["damage"]:
        lines.append(f"Damage:   {run['damage']}")
    for field in run["flagged_fields"]:
        lines.append(f"Flagged:  {field['well']}-{field['field']}: {', '.join(field['flags'])}")
    for field in run["failed_fields"]:
        lines.append(f"Not analysed: {field['well']}-{field['field']}: {field['error']}")
    if run["report_error"]:
        lines.append(f"No report: {run['report_error']}")
    if commands := [action for action in run["actions"] if action != "load"]:  # it has no command
        lines.append(f"Actions:  {', '.join(commands)}")
    say("\n".join(lines))


@contextmanager
def progress_bar(what: str) -> Iterator[Callable[..., None]]:
    """Yields a function that takes the count done, and optionally the total and a new title."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(what, total=None)
        yield lambda done, total=None, title=None: progress.update(
            task, completed=done, total=total, description=title
        )


def show_progress(statuses: Iterable[Json]) -> Json:
    """Returns the last status. Into a file or a pipe it prints a line per state and quarter."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn())
    bars = Progress(*columns, TextColumn("{task.fields[note]}"), transient=True, auto_refresh=False)
    imaged, analysed = (bars.add_task(name, note="") for name in ("Imaged", "Analysed"))
    run: Json = {}
    told = None
    with bars:
        for run in statuses:
            total, stored, done = (
                run["progress"][f"fields_{count}"] for count in ("total", "stored", "analyzed")
            )
            bars.update(imaged, total=total, completed=stored, note=activity(run))
            bars.update(analysed, total=total, completed=done, refresh=True)
            if not bars.console.is_terminal and told != (told := (run["state"], 4 * done // total)):
                say(f"{stored}/{total} imaged, {done} analysed: {activity(run)}")
    return run
