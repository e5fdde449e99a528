"""`nemascope verify`."""

from pathlib import Path
from typing import Annotated

import typer

from acquisition.errors import NemascopeError
from service.cli.options import only_runs

commands = typer.Typer()


def _verify_one(run_dir: Path) -> bool:
    from acquisition.store.run_folder import RunFolder
    from acquisition.store.verify import verify_run

    found = verify_run(RunFolder(run_dir))
    for key, problem in found.problems.items():
        typer.echo(f"{run_dir}: field {key} is {problem}")
    counts = {
        "damaged or missing": found.problems,
        "removed on purpose": found.removed,
        "not imaged": found.not_imaged,
    }
    others = "".join(f", {len(keys)} {what}" for what, keys in counts.items() if keys)
    typer.echo(f"{run_dir}: {len(found.intact)} fields intact{others}")
    return not found.problems


@commands.command()
def verify(run_dirs: Annotated[list[Path], typer.Argument(help="Run folders.")]) -> None:
    """Check every frame against its checksum. Exits with 1 if a field is damaged or missing."""
    all_intact = True
    for run_dir in only_runs(run_dirs):
        try:
            all_intact &= _verify_one(run_dir)
        except NemascopeError as error:
            typer.echo(f"Error: {error}", err=True)
            all_intact = False
    if not all_intact:
        raise typer.Exit(1)
