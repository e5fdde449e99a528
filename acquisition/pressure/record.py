"""What the gasket has to remember across a restart."""

import logging
from pathlib import Path

from acquisition.config.loading import StrictModel
from acquisition.config.pressure import GasketState
from acquisition.store.formats import parse_versioned

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1


class HoldRecord(StrictModel):
    format_version: int = FORMAT_VERSION
    state: GasketState = "vented"
    target_kpa: float | None = 0.0
    held_since_unix_s: float | None = None
    """Set for as long as every worm is known to be in the trap where it was held."""
    deadline_unix_s: float | None = None
    vent_reason: str | None = None
    """Set from the decision to vent until the source has accepted it."""


def read_record(file: Path) -> HoldRecord:
    try:
        return parse_versioned(file.read_bytes(), HoldRecord, file)
    except FileNotFoundError:
        return HoldRecord()
    except (OSError, ValueError, LookupError, TypeError) as error:
        logger.warning("%s is unreadable, so any hold counts as lost: %s", file, error)
        return HoldRecord(state="unknown", target_kpa=None)
