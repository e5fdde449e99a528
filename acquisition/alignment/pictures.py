"""Small copies of frames, on which alignment and the field checks work."""

import cv2
import numpy as np
from numpy.typing import NDArray

from acquisition.config.rig import CameraSettings
from acquisition.store.field_draft import reduce_frame
from acquisition.store.records import Pixels

Picture = NDArray[np.float32]
_WORKING_PIXEL_UM = 3.4


def working_factor(camera: CameraSettings) -> int:
    return max(1, round(_WORKING_PIXEL_UM / camera.pixel_size_um))


def working_picture(pixels: Pixels, camera: CameraSettings) -> Picture:
    """In counts above the camera's offset."""
    return reduce_frame(pixels, working_factor(camera)).astype(np.float32) - camera.offset_counts


def sharpness(picture: Picture) -> float:
    """Gradient energy, relative to the brightness so that a flickering lamp does not sway it."""
    gradients = (cv2.Sobel(picture, cv2.CV_32F, dx, 1 - dx) for dx in (0, 1))
    energy = sum(cv2.norm(gradient, cv2.NORM_L2SQR) for gradient in gradients)
    return energy / picture.size / max(float(picture.mean()), 1.0) ** 2


def to_display(picture: Picture) -> NDArray[np.uint8]:
    return np.asarray(cv2.convertScaleAbs(picture.clip(0), alpha=255 / max(picture.max(), 1.0)))
