"""Finds out who sent a request and whether they may, for every route of the app."""

from dataclasses import dataclass
from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from service.api.problems import ForbiddenError, UnauthenticatedError
from service.daemon.daemon import Daemon
from service.records.tokens import Role, check_name

TOKEN_COOKIE = "nemascope_token"
PERSON_HEADER = "Nemascope-Person"
_OPEN_TO_ANYONE = {("GET", "/health"), ("DELETE", "/session")}
_OPEN_TO_VIEWERS = {"/session", "/runs/preflight", "/plate-maps/read", "/finetunes/preflight"}
_bearer = HTTPBearer(auto_error=False, description="Needed unless the daemon is on loopback.")


@dataclass(frozen=True)
class Caller:
    """The sender of a request, as far as the daemon knows them."""

    role: Role
    token: str | None = None
    token_name: str | None = None
    person: str | None = None
    """The name that the client gave. Only the token's name is proven."""

    def actor(self, person_otherwise: str | None = None) -> str:
        """Returns the name for the journal."""
        person = self.person or person_otherwise
        if self.token_name is None or person in (None, self.token_name):
            return person or self.token_name or "local"
        return f"{person} (token {self.token_name})"

    def must_be_operator(self) -> None:
        if self.role != "operator":
            raise ForbiddenError(
                "viewer_only",
                "A viewer's token cannot change anything.",
                "Use an operator's token.",
            )


async def authorize(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Caller | None:
    """Lets viewers read and operators do anything. Returns None on an open route with no token."""
    daemon: Daemon = request.app.state.daemon
    path, typed = request.scope["path"], request.headers.get(PERSON_HEADER)
    person = check_name(unquote(typed.encode("latin-1"))) if typed else None
    if not request.app.state.tokens_required:
        return Caller("operator", person=person)
    token = bearer.credentials if bearer else request.cookies.get(TOKEN_COOKIE)
    if not token or (holder := daemon.tokens.holder_of(token)) is None:
        if (request.method, path) in _OPEN_TO_ANYONE:
            return None
        raise UnauthenticatedError(
            "token_needed",
            "This token is not known." if token else "This daemon needs a token.",
            "Make one with `nemascope token create` on the daemon's computer. The commands read "
            "it from NEMASCOPE_TOKEN.",
        )
    caller = Caller(holder.role, token, holder.name, person)
    if request.method not in ("GET", "HEAD") and path not in _OPEN_TO_VIEWERS:
        caller.must_be_operator()
    return caller
