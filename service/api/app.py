"""Assembles the API."""

from fastapi import Depends, FastAPI

from service.api import monitoring, plate_maps, results, rig, runs, session, studies
from service.api.access import authorize
from service.api.guard import Guard
from service.api.problems import PROBLEM_RESPONSES, handle_errors
from service.daemon.daemon import Daemon

_ROUTERS = (
    monitoring.router,
    session.router,
    runs.router,
    results.router,
    plate_maps.router,
    studies.router,
    rig.router,
)


def create_app(daemon: Daemon, tokens_required: bool = False) -> FastAPI:
    """Every route of an included router is behind `authorize`. A mounted folder is not."""
    app = FastAPI(
        title="nemascope",
        summary="Traps, images and measures C. elegans in microfluidic chips.",
        version="1",
        dependencies=[Depends(authorize)],
        responses=PROBLEM_RESPONSES,
        generate_unique_id_function=lambda route: route.name,
        # Those pages load their scripts from the internet.
        docs_url=None,
        redoc_url=None,
    )
    app.state.daemon, app.state.tokens_required = daemon, tokens_required
    app.add_middleware(Guard, tokens_required=tokens_required)
    handle_errors(app)
    for router in _ROUTERS:
        app.include_router(router)
    return app
