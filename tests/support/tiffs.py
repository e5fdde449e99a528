"""Other programs' files."""

import json
import struct

import numpy as np
import tifffile


def stack(*shape, seed=0):
    return np.random.default_rng(seed).integers(1, 65536, (*shape, 24, 40), np.uint16)


def write_imagej(path, pixels, axes, pixel_size_um=0.5, **notes):
    calibration = {"unit": "micron", "spacing": 6, "finterval": 1} if pixel_size_um else {}
    tifffile.imwrite(
        path,
        pixels,
        imagej=True,
        byteorder=">",
        resolution=(1 / (pixel_size_um or 1),) * 2,
        metadata={"axes": axes, **calibration},
        **notes,
    )
    return path


def write_ome(path, pixels, axes, channels=(), compression=None, **metadata):
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    named = {"Channel": {"Name": list(channels)}} if channels else {}
    metadata = {"axes": axes, **sizes, **named, **metadata}
    tifffile.imwrite(
        path, pixels, ome=True, photometric="minisblack", compression=compression, metadata=metadata
    )
    return path


def write_micro_manager(path, frames, summary):
    """A stack as Micro-Manager's file format page lays it out.

    `frames` maps (channel, slice, frame, position) to its pixels and its tags.
    """
    text = json.dumps({"MicroManagerVersion": "2.0.3", **summary}).encode()
    text += b" " * (len(text) % 2)
    index_at = 40 + len(text)
    at = first_at = index_at + 8 + 20 * (len(frames) + 2)
    index, body = b"", b""
    for number, (place, (pixels, tags)) in enumerate(frames.items(), start=1):
        data, notes = pixels.astype("<u2").tobytes(), json.dumps(tags).encode().ljust(200)
        height, width = pixels.shape
        data_at = at + 162
        entries = [
            *((256, 4, 1, width), (257, 4, 1, height), (258, 3, 1, 16), (259, 3, 1, 1)),
            *((262, 3, 1, 1), (273, 4, 1, data_at), (277, 3, 1, 1), (278, 3, 1, height)),
            (279, 4, 1, len(data)),
            (282, 5, 1, data_at + len(data)),
            (283, 5, 1, data_at + len(data) + 8),
            (296, 3, 1, 3),
            (51123, 2, len(notes), data_at + len(data) + 16),
        ]
        index += struct.pack("<5I", *place, at)
        at = data_at + len(data) + 16 + len(notes)
        body += struct.pack("<H", 13) + b"".join(struct.pack("<HHII", *entry) for entry in entries)
        body += struct.pack("<I", at if number < len(frames) else 0)
        body += data + struct.pack("<4I", 1, 1, 1, 1) + notes
    marks = (54773648, index_at, 483765892, 0, 99384722, 0, 2355492, len(text))
    header = b"II" + struct.pack("<HI8I", 42, first_at, *marks) + text
    path.write_bytes(header + struct.pack("<II", 3453623, len(frames)) + index + bytes(40) + body)
    return path
