"""Holds the one function that measures a trap, for the worker, review, `segment` and `evaluate`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from math import ceil, isfinite

import numpy as np
from numpy.typing import NDArray

from acquisition.config.channels import Channel
from analysis.endpoints.declaration import Endpoint, saturation_flag
from analysis.endpoints.fluorescence import TOTAL
from analysis.endpoints.motility import MOVING
from analysis.endpoints.size import WIDTH
from analysis.measurement.crops import TrapCrop
from analysis.measurement.fluorescence import histogram_of
from analysis.measurement.masks import Mask, border_pixels, bounding_box
from analysis.measurement.pictures import FieldPictures
from analysis.measurement.prediction import Finding
from analysis.measurement.trap import MeasuredTrap
from analysis.measurement.worm import Worm

logger = logging.getLogger(__name__)

_EDGE_PX = 1.0
_TIP_SHARE = 0.3
"""Where no more than this share of the body's width meets the edge of a close crop, it is a tip."""
_END_SHARE = 0.1
"""Along a long edge, this share of the body's length at either end counts as its tip."""
_GRAZING_WIDTHS = 3.0
"""A flank that runs along a long edge for up to this many body widths has lost only a sliver."""

_logged: set[Endpoint] = set()


def measure_trap(
    trap: MeasuredTrap,
    found: Finding,
    endpoints: Sequence[Endpoint],
    heights_um: NDArray[np.float64] | None = None,
    pictures: FieldPictures | None = None,
    *,
    close_crop: bool = False,
) -> MeasuredTrap:
    """Decides whether the worm is whole, and if so gives it a value for each endpoint.

    `heights_um` is the trap's height at each column. Without `pictures`, only the endpoints that
    need nothing but the mask are measured. `close_crop` says that the picture was cut to the worm.
    """
    crop, mask = trap.record.crop, found.mask
    trap = replace(trap, mask=mask)
    if mask is not None and close_crop and found.trap_class == "empty":
        found = replace(found, confidence=1 - (found.confidence or 0))  # the decoder disagrees
    trap = trap.updated(*found.flags, trap_class=found.trap_class, confidence=found.confidence)
    if mask is None:
        return trap
    if not _is_whole(mask, found, crop, close_crop):
        return trap.updated(trap_class="partial")
    worm = Worm.in_trap(trap.record, mask, heights_um, pictures)
    at_edge = ["tip_at_edge"] if _tip_contact_px(mask) else []
    trap = trap.updated(*worm.body.flags, *at_edge, trap_class="full")
    trap = replace(trap, profiles={WIDTH.column: worm.width_profile_um})
    for channel in pictures.fluorescent_channels if pictures else ():
        trap = _with_channel(trap, channel, worm.in_channel(channel))
    for endpoint in endpoints:
        trap = _with_endpoint(trap, endpoint, worm)
    moved = ["moved"] if trap.record.measures.get(MOVING.column) else []
    return trap.updated(*moved, head_end=worm.midline.head_end)


def _with_channel(trap: MeasuredTrap, channel: Channel, worm: Worm) -> MeasuredTrap:
    histograms = {**trap.histograms, channel: histogram_of(worm.fluorescence[worm.mask])}
    profiles = dict(trap.profiles)
    if worm.fluorescence_profile is not None:
        profiles[TOTAL.column_in(channel)] = worm.fluorescence_profile
    flags = [saturation_flag(channel)] if worm.is_saturated else []
    return replace(trap, histograms=histograms, profiles=profiles).updated(*flags)


def _is_whole(mask: Mask, found: Finding, crop: TrapCrop, close_crop: bool) -> bool:
    """Tells whether the worm was classed as full and lies clear of the picture's edge.

    The classifier has learnt that a worm near the picture's end runs out of it. In a close crop
    every worm is near the ends, so there the mask alone decides, and its tips may touch them.
    Its flanks may graze the long edges.
    """
    if close_crop:
        width_px = mask.sum(axis=0).max()
        only_grazes = np.count_nonzero(mask[0] | mask[-1]) <= _GRAZING_WIDTHS * width_px
        return bool(only_grazes and _tip_contact_px(mask) <= _TIP_SHARE * width_px)
    return found.trap_class == "full" and crop.clearance_px(border_pixels(mask)) > _EDGE_PX


def _tip_contact_px(mask: Mask) -> int:
    """Returns the most pixels with which one of the worm's tips meets an edge of the picture."""
    on_long_edge = (mask[0] | mask[-1])[bounding_box(mask)[1]]
    end = ceil(_END_SHARE * len(on_long_edge))
    contacts = (mask[:, 0], mask[:, -1], on_long_edge[:end], on_long_edge[-end:])
    return max(int(pixels.sum()) for pixels in contacts)


def _with_endpoint(trap: MeasuredTrap, endpoint: Endpoint, worm: Worm) -> MeasuredTrap:
    worm = worm.in_channel(endpoint.channel)
    # The pixels are read first, so that a damaged file fails the field and not just one column.
    if endpoint.measure is None or not worm.load(endpoint.needs):
        return trap
    try:
        value = endpoint.measure(worm)
        if value is None or not isfinite(value := float(value)):
            return trap
    except Exception:
        if endpoint not in _logged:
            _logged.add(endpoint)
            logger.exception("The endpoint %s failed, and is left empty there", endpoint.column)
        return trap.updated(endpoint.failure_flag)
    return trap.updated(measures={**trap.record.measures, endpoint.column: value})
