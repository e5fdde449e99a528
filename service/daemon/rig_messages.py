"""What passes between the API's process and the rig's."""

from dataclasses import dataclass
from typing import Any

from acquisition.errors import NemascopeError
from acquisition.run.status import RigSnapshot


@dataclass(frozen=True)
class Call:
    """Of one of the Instrument's methods."""

    number: int
    method: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Reply:
    number: int
    value: Any = None
    error: NemascopeError | None = None


@dataclass(frozen=True)
class Pulse:
    """Sent at each change, and a few times a second."""

    snapshot: RigSnapshot


@dataclass(frozen=True)
class NotOpened:
    error: NemascopeError
