"""Writes an approved study's manifest and zip file, and checks them.

The manifest lists the SHA-256 of every other file, and carries a checksum of itself. The zip
file's comment is the SHA-256 of the bytes before it, which covers the zip's own headers too.
"""

import io
import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from acquisition.base.durable import write_file
from acquisition.base.errors import NemascopeError
from acquisition.base.strict import StrictModel
from acquisition.store.formats import dump_sealed, parse_versioned
from acquisition.store.records import FORMAT_VERSION
from analysis.report.study_header import Approval, StudyHeader
from analysis.results.study_names import MANIFEST_NAME
from analysis.study.files import StudyFiles

_DIGEST_LENGTH = 64
_LEFT_BY_FILE_MANAGERS = (".DS_Store", "Thumbs.db", "desktop.ini")


class Manifest(StrictModel):
    """Names an approved study, and lists the SHA-256 of each of its other files."""

    format_version: int = FORMAT_VERSION
    study_id: str | None
    name: str
    revision: int | None
    approval: Approval | None
    sha256: dict[str, str]


@dataclass(frozen=True)
class PackageCheck:
    """Holds a package's manifest, if it could be read, and whatever is wrong with the package."""

    manifest: Manifest | None
    manifest_sha256: str | None
    problems: list[str]
    """Each begins with the name of a file."""


def write_manifest(folder: Path, header: StudyHeader) -> str:
    """Writes the manifest, and returns its SHA-256, which identifies the whole package."""
    files = StudyFiles(folder)
    manifest = Manifest(
        study_id=header.id,
        name=header.name,
        revision=header.revision,
        approval=header.approval,
        sha256={name: sha256(files.read(name)).hexdigest() for name in files.names()},
    )
    write_file(folder / MANIFEST_NAME, content := dump_sealed(manifest, indent=1), within=folder)
    return sha256(content).hexdigest()


def zipped(folder: Path) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name in StudyFiles(folder).names():
            archive.write(folder / name, name)
        archive.comment = b"0" * _DIGEST_LENGTH
    content = buffer.getvalue()[:-_DIGEST_LENGTH]
    return content + sha256(content).hexdigest().encode()


def check_package(path: Path, only: Collection[str] | None = None) -> PackageCheck:
    """Checks a zip file, or the folder that it was unpacked into, against its manifest.

    With `only`, it checks just the files of those names, and not how they were packed.
    """
    files = StudyFiles(path)
    try:
        names, content = files.names(), files.read(MANIFEST_NAME)
        manifest = parse_versioned(content, Manifest, MANIFEST_NAME)
    except NemascopeError as error:
        return PackageCheck(None, None, [error.message])
    except (ValueError, KeyError, TypeError):
        return PackageCheck(None, None, [f"{MANIFEST_NAME} does not match its own checksum."])
    wanted = {*names, *manifest.sha256} if only is None else set(only)
    problems = [
        f"{name} {problem}."
        for name, digest in manifest.sha256.items()
        if name in wanted
        and (problem := _problem(files, name, digest) if name in names else "is missing")
    ]
    problems += [
        f"{name} is not part of the package."
        for name in names
        if name in wanted
        and name not in (*manifest.sha256, MANIFEST_NAME)
        and not name.endswith(_LEFT_BY_FILE_MANAGERS)
    ]
    checks_packing = only is None and path.is_file() and not problems
    if checks_packing and not _meets_its_comment(path.read_bytes()):
        problems.append(
            f"{path.name} is not the zip file that was written at approval, though the files in "
            "it are intact. If it was packed again, verify it unpacked."
        )
    return PackageCheck(manifest, sha256(content).hexdigest(), problems)


def _problem(files: StudyFiles, name: str, digest: str) -> str | None:
    try:
        return None if sha256(files.read(name)).hexdigest() == digest else "has been changed"
    except NemascopeError:
        return "has been changed, and cannot be read"


def _meets_its_comment(content: bytes) -> bool:
    return sha256(content[:-_DIGEST_LENGTH]).hexdigest().encode() == content[-_DIGEST_LENGTH:]
