"""A run's states, and the one table of what may follow what."""

from typing import Literal

from acquisition.errors import ConflictError

State = Literal[
    "loading",
    "aligning",
    "imaging",
    "paused",
    "holding",
    "analyzing",
    "completed",
    "failed",
    "cancelled",
    "interrupted",
]
Action = Literal["pause", "resume", "cancel", "retake", "release", "load"]

_STOPS: set[State] = {"paused", "failed", "cancelled", "interrupted"}
NEXT_STATES: dict[State, set[State]] = {
    "loading": {"aligning", *_STOPS},
    "aligning": {"imaging", *_STOPS},
    "imaging": {"holding", "analyzing", *_STOPS},
    "paused": {"loading", "aligning", "imaging", "failed", "cancelled", "interrupted"},
    "holding": {"loading", "aligning", "imaging", "analyzing", *_STOPS},
    "interrupted": {"loading", "aligning", "cancelled"},
    "failed": {"loading", "aligning", "cancelled"},
    "analyzing": {"completed", "failed"},
    "completed": set(),
    "cancelled": set(),
}
ACTION_STATES: dict[Action, set[State]] = {
    "pause": {"loading", "aligning", "imaging"},
    "resume": {"paused", "interrupted", "failed"},
    "cancel": {state for state, following in NEXT_STATES.items() if "cancelled" in following},
    "retake": {"holding"},
    "release": {"holding"},
    "load": {"loading"},
}
ON_RIG_STATES: set[State] = {"loading", "aligning", "imaging", "paused", "holding"}
"""A run found in one of these with no process driving it has been interrupted."""


def check_action(action: Action, state: State) -> None:
    if state not in ACTION_STATES[action]:
        allowed = [name for name, states in ACTION_STATES.items() if state in states]
        raise ConflictError(
            "wrong_state",
            f"A run that is {state} cannot take {action}.",
            f"It can take: {', '.join(allowed)}." if allowed else "It takes no further action.",
        )
