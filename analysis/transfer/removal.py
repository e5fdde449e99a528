"""Frees the local disk of pixels that are safely in an archive."""

import shutil
from collections.abc import Collection

from acquisition.errors import ConflictError
from acquisition.store.durable import storing
from acquisition.store.records import FieldKey
from acquisition.store.run_folder import RunFolder
from analysis.results.versions import claim_analysis
from analysis.transfer.archive import Archive

FINISHED = ("completed", "cancelled")


def check_removable(run: RunFolder) -> None:
    if (state := run.journal.state()) not in FINISHED:
        raise ConflictError(
            "wrong_state",
            f"Run {run.record.id} is {state}, so its pixels are still needed here.",
            "Let it complete, or cancel it.",
        )


def remove_local_pixels(
    archive: Archive, actor: str, only: Collection[FieldKey] | None = None
) -> list[FieldKey]:
    """Goes by what `archive` has just read back, never by a receipt from some earlier day."""
    run = archive.run
    check_removable(run)
    keys = [key for key in run.landed_fields() if only is None or key in only]
    if not archive.report.is_current or not archive.compared.issuperset(keys):
        raise ConflictError(
            "not_verified",
            f"The copy at {archive.far} is not fully verified, so nothing was removed.",
            "Archive the run again.",
        )
    if not keys:
        return []
    claim = claim_analysis(run)
    try:
        with storing(run.path):
            for key in keys:
                run.remove_pixels(key)
            if archive.compared_records:
                shutil.rmtree(run.path / "superseded", ignore_errors=True)
    finally:
        claim.release()
    names = [str(key) for key in keys]
    run.journal.append("pixels_removed", fields=names, archive=str(archive.far), actor=actor)
    archive.update(recheck=False)  # for that line of the journal
    return keys
