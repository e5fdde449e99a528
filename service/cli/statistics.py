"""Commands for plate maps, dose tables and studies."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from service.cli.display import print_table
from service.cli.options import only_runs

commands = typer.Typer()
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@commands.command()
def platemap(
    file: Annotated[Path, typer.Argument(help="CSV or xlsx, in long form or as grids.")],
    chip: Annotated[str, typer.Option(help="A chip's name or file.")] = "vivochip-24x-4l",
    as_json: AsJson = False,
) -> None:
    """Show how a plate map is read."""
    from acquisition.config.chip import Chip
    from acquisition.config.loading import find_file, read_toml
    from analysis.platemap import read_plate_map
    from analysis.platemap.sheets import read_file

    entries = read_plate_map(read_file(file), file.name, read_toml(find_file("chips", chip), Chip))
    if as_json:
        typer.echo(json.dumps([entry.model_dump() for entry in entries], indent=1))
        return
    rows = [
        [e.well, e.role, e.compound, "" if e.dose is None else f"{e.dose:g}", e.unit or ""]
        for e in entries
    ]
    print_table(["Well", "Role", "Compound", "Dose", "Unit"], rows)


@commands.command()
def stats(
    table: Annotated[Path, typer.Argument(help="CSV or xlsx with the columns dose and response.")],
    bottom_zero: Annotated[
        bool, typer.Option("--bottom-zero", help="Hold the lower plateau at 0, as for body size.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """EC10, EC50 and LOAEL from a table with a row for each well. Dose 0 is the control."""
    from analysis.platemap.sheets import read_file
    from analysis.statistics import wording
    from analysis.statistics.dose_response import analyze_doses
    from analysis.statistics.dose_table import read_dose_table

    read = read_dose_table(read_file(table), table.name)
    result = analyze_doses(
        read.doses, read.responses, "zero" if bottom_zero else "free", read.chips
    )
    for note in read.notes:
        typer.echo(note, err=True)
    if as_json:
        detail: dict[str, Any] = {"fit": {"points"}, "groups": {"__all__": {"values"}}}
        typer.echo(json.dumps(result.model_dump(exclude=detail) | {"unit": read.unit}, indent=1))
        return
    loael_note = (
        f" ({result.loael_note.removeprefix('not estimable: ')})" if result.loael_note else ""
    )
    typer.echo(f"EC10   {wording.effective_dose(result.ec10, read.unit)}")
    typer.echo(f"EC50   {wording.effective_dose(result.ec50, read.unit)}")
    typer.echo(f"LOAEL  {wording.loael(result, read.unit)}{loael_note}")
    typer.echo(
        f"Welch ANOVA p  {result.welch_anova.reason or wording.p_value(result.welch_anova.p)}\n"
    )
    p_by_dose = {each.dose: each.p for each in result.dunnett_t3}
    rows = [
        [
            wording.dose(group.dose),
            str(group.n),
            wording.number(group.mean, 4),
            wording.number(group.sem),
            wording.p_value(group.shapiro_p),
            wording.p_value(p_by_dose.get(group.dose)),
        ]
        for group in result.groups
    ]
    print_table(["Dose", "Wells", "Mean", "SEM", "Shapiro-Wilk p", "Dunnett T3 p"], rows)


@commands.command()
def study(
    run_dirs: Annotated[
        list[Path], typer.Argument(help="Analysed run folders, one for each chip.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for the report and its tables.")],
) -> None:
    """Pool chips into one report."""
    from analysis.report import write_study

    typer.echo(f"Report: {write_study(only_runs(run_dirs), out)}")
