"""Reads labelled traps from run folders, or from plain folders of images and masks."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from acquisition.base.errors import InputError
from analysis.image_files.trap_tiff import read_trap_tiff
from analysis.labels.reader import LabelledTrap, labelled_traps
from analysis.measurement.focus import network_planes
from analysis.training.examples import class_of_mask

_SUFFIXES = {".tif", ".tiff", ".png"}
_LAYOUTS = (
    "Give a run folder with labels, or a folder with NAME.tif beside NAME.mask.tif, "
    "or with images/NAME.tif and masks/NAME.tif. PNG serves as well."
)


@dataclass(frozen=True)
class LabelSources:
    """Reads labelled traps from run folders, and from folders of pictures with masks."""

    folders: tuple[Path, ...]
    pixel_size_um: float | None = None
    """The pixel size of the pictures in plain folders. A run knows its own."""
    rig_name: str = ""
    """The rig that took the pictures in plain folders."""

    def traps(self, planes: int) -> Iterator[LabelledTrap]:
        """Yields one trap at a time, because a large set does not fit in memory at full size."""
        found = False
        for folder in dict.fromkeys(folder.resolve() for folder in self.folders):
            is_run = (folder / "run.json").is_file()
            for trap in labelled_traps(folder, planes) if is_run else self._plain(folder, planes):
                found = True
                yield trap
        if not found:
            raise InputError("no_labels", "There are no finished labels.", _LAYOUTS)

    def _plain(self, folder: Path, planes: int) -> Iterator[LabelledTrap]:
        pairs = _pair_files(folder)
        if self.pixel_size_um is None or not 0 < self.pixel_size_um < math.inf:
            raise InputError(
                "bad_pixel_size",
                f"The pictures in {folder} need a pixel size above 0.",
                "Give it with --pixel-size-um.",
            )
        for image, mask_file in pairs:
            stack, mask = _read_stack(image), _read_mask(mask_file)
            if mask.shape != stack.shape[1:]:
                raise InputError(
                    "bad_mask",
                    f"{mask_file} is {mask.shape} pixels, and its image is {stack.shape[1:]}.",
                    "Save the mask at the size of its image.",
                )
            stack, upright = network_planes(stack, self.pixel_size_um, planes)
            mask = mask.T if upright else mask
            yield LabelledTrap(
                # By content, so that two labellers' copies of a picture count as one trap.
                identity=f"{image.stem}#{hashlib.sha256(image.read_bytes()).hexdigest()[:8]}",
                planes=stack,
                pixel_size_um=self.pixel_size_um,
                trap_class=class_of_mask(mask),
                mask=np.ascontiguousarray(mask) if mask.any() else None,
                labeller=str(folder),
                rig_name=self.rig_name,
            )


def _pair_files(folder: Path) -> list[tuple[Path, Path]]:
    if not folder.is_dir():
        raise InputError("no_labels", f"{folder} is not a folder.", _LAYOUTS)
    images: dict[str, Path] = {}
    masks: dict[str, Path] = {}
    for path in sorted([*folder.glob("*"), *folder.glob("*/*")]):
        place = "" if path.parent == folder else path.parent.name.casefold()
        hidden = path.name.startswith(".")
        if hidden or path.suffix.lower() not in _SUFFIXES or place not in ("", "images", "masks"):
            continue
        stem = path.stem.casefold()
        files = masks if place == "masks" or stem.endswith(".mask") else images
        if (other := files.setdefault(stem.removesuffix(".mask"), path)) != path:
            raise InputError(
                "repeated_name",
                f"{other} and {path} have one name.",
                "Remove or rename one of them.",
            )
    if not images:
        raise InputError("no_labels", f"{folder} holds no run and no images.", _LAYOUTS)
    if alone := sorted(images.keys() ^ masks.keys()):
        lacking = "mask" if alone[0] in images else "image"
        raise InputError(
            "unpaired_label",
            f"{(images | masks)[alone[0]]} has no {lacking} ({len(alone)} unpaired in all).",
            f"An empty trap needs a blank mask. {_LAYOUTS}",
        )
    return [(images[name], masks[name]) for name in images]


def _read_stack(path: Path, *, is_mask: bool = False) -> NDArray[Any]:
    if path.suffix.lower() != ".png":
        return read_trap_tiff(path)
    try:
        pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    except (OSError, cv2.error):
        pixels = None
    if pixels is None:
        raise InputError(
            "bad_image", f"Could not read {path} as a PNG.", "Save it again, or leave it out."
        )
    channels = np.atleast_3d(pixels)
    # A mask painted on a layer of its own is whatever is not transparent.
    if is_mask and channels.shape[2] == 4 and np.ptp(channels[..., 3]):
        return channels[None, ..., 3].astype(np.float32)
    return np.asarray(channels[None, ..., :3].mean(axis=3, dtype=np.float32))


def _read_mask(path: Path) -> NDArray[np.bool_]:
    """Takes for worm whatever differs from the border, since either may be saved as white."""
    stack = _read_stack(path, is_mask=True)
    if len(stack) > 1:
        raise InputError(
            "bad_mask", f"{path} has {len(stack)} planes.", "Save the mask as a single plane."
        )
    border = np.concatenate([stack[0, [0, -1]].ravel(), stack[0][:, [0, -1]].ravel()])
    difference = np.abs(stack[0] - np.median(border))
    return np.asarray((difference > 0) & (difference >= difference.max() / 2))
