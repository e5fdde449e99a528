"""Segments traps that were cropped elsewhere."""

import io
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from math import isfinite
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import tifffile
from numpy.typing import NDArray

from acquisition.base.durable import storing, write_file
from acquisition.base.errors import InputError
from acquisition.store.records import checksum
from analysis.endpoints import endpoints_for, of_worms
from analysis.endpoints.measuring import measure_trap
from analysis.image_files.source import reading
from analysis.image_files.trap_tiff import read_trap_tiff
from analysis.measurement.focus import network_planes
from analysis.measurement.masks import Mask
from analysis.measurement.prediction import find_body
from analysis.measurement.trap import MeasuredTrap, TrapRecord
from analysis.network.segmenter import Prediction, Segmenter
from analysis.results.csv_text import csv_text
from analysis.worker.models import segmenting_pool


class _Trap(NamedTuple):
    planes: NDArray[np.float32]
    """The slices that the network sees, with the trap along the last axis."""
    upright: bool
    """Whether the trap runs down the file's picture, and was turned."""


def segment_files(
    images: Sequence[Path], pixel_size_um: float, out_dir: Path, segmenter: Segmenter
) -> dict[Path, str]:
    """Writes each `<stem>.mask.tif` and `worms.csv`. Returns the files that failed, and why."""
    if not (isfinite(pixel_size_um) and pixel_size_um > 0):
        raise InputError(
            "bad_pixel_size",
            f"A pixel size of {pixel_size_um} µm is not possible.",
            "Give a number above 0.",
        )
    files, problems = _mask_files(images, out_dir), {}

    def segment_batch(batch: list[Path]) -> list[dict[str, object]]:
        traps = {}
        for image in batch:
            try:
                traps[image] = _read_trap(image, pixel_size_um, segmenter)
            except InputError as error:
                problems[image] = str(error) if error.code == "bad_image" else f"{image}: {error}"
        stacks = [trap.planes for trap in traps.values()]
        answers = segmenter.predict(stacks, pixel_size_um, always_decode=True)
        cells: dict[Path, dict[str, object]] = {}
        for (image, trap), answer in zip(traps.items(), answers, strict=True):
            mask, cells[image] = _measure(trap, answer, pixel_size_um)
            with storing(files[image]):
                write_file(files[image], _mask_tiff(mask, pixel_size_um))
        return [
            {"file": image.name, "model": segmenter.info.name}
            | cells.get(image, {"flags": "analysis_failed"})
            for image in batch
        ]

    batches = list(segmenter.batches(files))
    with segmenting_pool(segmenter, len(batches)) as pool:
        rows = list(chain.from_iterable(pool.map(segment_batch, batches)))
    measures = [each.column for each in of_worms(endpoints_for(())) if each.needs == "mask"]
    columns = ["file", "class", *measures, "confidence", "flags", "model"]
    with storing(out_dir):
        write_file(out_dir / "worms.csv", csv_text(pd.DataFrame(rows, columns=columns)))
    return {image: problems[image] for image in files if image in problems}  # in the order given


def _read_trap(image: Path, pixel_size_um: float, segmenter: Segmenter) -> _Trap:
    """Raises InputError for a file that the network cannot take, so that no batch fails on it."""
    planes, upright = network_planes(read_trap_tiff(image), pixel_size_um, segmenter.info.planes)
    segmenter.check(planes, pixel_size_um)
    return _Trap(planes, upright)


def _measure(
    trap: _Trap, answer: Prediction, pixel_size_um: float
) -> tuple[Mask, dict[str, object]]:
    """Returns the mask, turned as the file's picture is, and the table's cells."""
    planes, upright = trap
    found = find_body(answer.probability, answer.trap_class, answer.confidence, pixel_size_um)
    blank = MeasuredTrap(TrapRecord.of_picture(planes.shape, pixel_size_um))
    record = measure_trap(blank, found, endpoints_for(()), close_crop=True).record
    cells = {"class": record.trap_class, "confidence": record.confidence, **record.measures}
    mask = np.zeros(planes.shape[1:], bool) if found.mask is None else found.mask
    return mask.T if upright else mask, {**cells, "flags": ";".join(record.flags)}


def _mask_files(images: Sequence[Path], out_dir: Path) -> dict[Path, Path]:
    files = {image: out_dir / f"{image.stem}.mask.tif" for image in images}
    uses = Counter(str(path.resolve()).casefold() for path in (*files, *files.values()))
    for image, mask_file in files.items():
        if uses[str(mask_file.resolve()).casefold()] > 1:
            raise InputError(
                "repeated_name",
                f"The mask of {image} would overwrite another image or its mask: {mask_file}.",
                "Rename it, or segment it into another folder.",
            )
        if mask_file.exists() and not _is_as_written(mask_file):
            raise InputError(
                "mask_edited",
                f"{mask_file} is not as `segment` wrote it, so it may be a corrected mask.",
                "Segment into another folder, or delete that file.",
            )
    return files


def _is_as_written(mask_file: Path) -> bool:
    with reading(mask_file), tifffile.TiffFile(mask_file) as tiff:
        return (tiff.imagej_metadata or {}).get("Info") == _signature(tiff.asarray() > 0)


def _signature(mask: Mask) -> str:
    return f"nemascope segment {checksum(mask.astype(np.uint16))}"


def _mask_tiff(mask: Mask, pixel_size_um: float) -> bytes:
    tifffile.imwrite(
        content := io.BytesIO(),
        mask.astype(np.uint8) * 255,
        imagej=True,
        compression="zlib",
        resolution=(1 / pixel_size_um, 1 / pixel_size_um),
        metadata={"unit": "um", "Info": _signature(mask)},
    )
    return content.getvalue()
