"""The routes that say what the rig offers, and work it by hand between runs."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import cv2
from fastapi import APIRouter, Query, Response
from pydantic import Field

from acquisition.base.errors import InputError
from acquisition.base.problems import Problem
from acquisition.base.strict import StrictModel
from acquisition.config.channels import Channel, channel_color, channel_label
from acquisition.config.chip import Chip
from acquisition.config.chip_types import read_chip_type
from acquisition.config.files import Kind, Model, named_files
from acquisition.config.protocol import Protocol
from acquisition.config.protocol_files import read_protocol
from acquisition.config.request import ShortText
from acquisition.config.rig import state_folder
from acquisition.run import setup_steps as steps
from acquisition.run.status import RigSnapshot, StagePosition
from service.api.context import TheCaller, TheDaemon

log = logging.getLogger(__name__)
router = APIRouter(prefix="/rig", tags=["rig"])

StepUm = Annotated[float, Field(ge=-200_000, le=200_000)]


class ChannelInfo(StrictModel):
    name: Channel
    label: str
    kind: Literal["transmitted", "fluorescent"]
    color: str
    """The colour in which viewers show the channel, as hexadecimal RRGGBB."""


class RigInfo(StrictModel):
    """What the rig is, and which chips, protocols and channels a run can ask for."""

    name: str
    simulated: bool
    default_chip: str
    chips: dict[str, Chip]
    """The chip types, by the name that a request gives."""
    channels: list[ChannelInfo]
    protocols: dict[str, Protocol]
    protocol_summaries: dict[str, str]
    """What each protocol images, in a sentence for each channel."""
    unusable_files: list[Problem]
    snapshot: RigSnapshot | None
    """It is empty while the rig's process is starting."""
    problem: Problem | None


class Jog(StrictModel):
    """The distances by which to move the stage."""

    dx_um: StepUm = 0.0
    dy_um: StepUm = 0.0
    dz_um: StepUm = 0.0


class PictureOptions(StrictModel):
    channel: Channel = "brightfield"
    format: Literal["jpeg", "png"] = "jpeg"
    frame: int | None = None
    """The daemon ignores it. Change it to make a browser fetch the picture again."""


class ChipChoice(StrictModel):
    chip: ShortText | None = None
    """The chip type. If left out, the one that the rig file names."""


class Confirmed(StrictModel):
    message: str


@router.get("")
def get_rig(daemon: TheDaemon) -> RigInfo:
    """Describes the rig, and what a run can ask of it. It calls no device."""
    rig, unusable = daemon.rig, []

    def offered(kind: Kind, read: Callable[[Path], Model]) -> dict[str, Model]:
        found = {}
        for name, path in named_files(kind, rig.folder, state_folder(daemon.data_dir)).items():
            try:
                found[name] = read(path)
            except InputError as error:
                unusable.append(Problem.of(error))
        return found

    protocols = offered("protocols", read_protocol)
    return RigInfo(
        name=rig.name,
        simulated=rig.simulated,
        default_chip=rig.chip,
        chips=offered("chips", read_chip_type),
        channels=[
            ChannelInfo(
                name=name,
                label=channel_label(name),
                kind="transmitted" if name in rig.transmitted_channels else "fluorescent",
                color=channel_color(name),
            )
            for name in rig.channels
        ],
        protocols=protocols,
        protocol_summaries={name: protocol.summary for name, protocol in protocols.items()},
        unusable_files=unusable,
        snapshot=daemon.rig_link.snapshot,
        problem=daemon.rig_link.problem(),
    )


@router.get("/position")
def get_position(daemon: TheDaemon) -> StagePosition:
    """Reads the stage's position. Like every set-up step, it answers 409 during a run."""
    return daemon.rig_link.set_up(steps.ReadPosition())


@router.post("/jog")
def jog(step: Jog, daemon: TheDaemon, caller: TheCaller) -> StagePosition:
    position = daemon.rig_link.set_up(steps.Jog(**dict(step)))
    log.info("Stage jogged", extra={"actor": caller.actor(), **dict(step)})
    return position


@router.post("/go-to-a1")
def go_to_a1(
    daemon: TheDaemon, caller: TheCaller, choice: Annotated[ChipChoice, Query()]
) -> StagePosition:
    position = daemon.rig_link.set_up(steps.GoToA1(choice.chip))
    log.info("Stage sent to A1", extra={"actor": caller.actor()})
    return position


@router.post("/confirm-a1")
def confirm_a1(
    daemon: TheDaemon, caller: TheCaller, choice: Annotated[ChipChoice, Query()]
) -> Confirmed:
    """Refuses unless the stage is at A1 and the camera sees its fiducial the right way round."""
    message = daemon.rig_link.set_up(steps.ConfirmA1(choice.chip))
    log.info("A1 confirmed", extra={"actor": caller.actor()})
    return Confirmed(message=message)


@router.get(
    "/picture",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}, "image/png": {}}}},
)
def get_live_picture(
    daemon: TheDaemon, caller: TheCaller, options: Annotated[PictureOptions, Query()]
) -> Response:
    """Takes a reduced picture. It turns the light on, so it is for operators only."""
    caller.must_be_operator()
    pixels = daemon.rig_link.set_up(steps.TakePicture(options.channel))
    encoded = cv2.imencode(f".{options.format}", pixels)[1].tobytes()
    return Response(
        encoded, headers={"Cache-Control": "no-store"}, media_type=f"image/{options.format}"
    )
