"""Whether a worm moved during the time-lapse."""

import cv2
import numpy as np

from acquisition.store.records import Pixels
from analysis.measurement.masks import Mask

_SMOOTHING_UM = 6.0
_CHANGED_SHARE = 0.1


def has_moved(time_lapse: Pixels, mask: Mask, pixel_size_um: float) -> bool:
    """`time_lapse` is TYX at one slice, and may be coarser than the mask of its last picture.

    Change within the body is set against the body's own pattern. The change around
    it, which is noise, is taken off first.
    """
    height, width = time_lapse.shape[1:]
    sigma_px = _SMOOTHING_UM / pixel_size_um * width / mask.shape[1]
    body = cv2.resize(mask.view(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST) > 0
    if len(time_lapse) < 2 or not body.any() or body.all():
        return False
    *earlier, last = (
        cv2.GaussianBlur(picture / max(picture.mean(), 1), (0, 0), sigma_px)
        for picture in time_lapse
    )
    pattern = last[body].var()
    changes = (picture - last for picture in earlier)
    excess = max(change[body].var() - change[~body].var() for change in changes)
    return bool(excess > _CHANGED_SHARE * pattern)
