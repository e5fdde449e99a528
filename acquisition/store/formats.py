"""Reads the stored records that carry a format version."""

import json
from pathlib import Path

from pydantic import ValidationError

from acquisition.config.loading import Model, describe_problems
from acquisition.errors import InputError, StoreError


def parse_versioned(content: bytes | str, model: type[Model], source: object) -> Model:
    """The newest version understood is the default of the model's `format_version`."""
    newest, stored = model.model_fields["format_version"].default, json.loads(content)
    if stored["format_version"] > newest:
        raise InputError(
            "newer_format",
            f"{source} has format version {stored['format_version']}.",
            f"This nemascope reads up to {newest}: upgrade it.",
        )
    return model.model_validate(stored)


def read_versioned(path: Path, model: type[Model], remedy: str) -> Model:
    try:
        return parse_versioned(path.read_bytes(), model, path)
    except (OSError, ValueError, KeyError, TypeError) as error:
        cause = describe_problems(error) if isinstance(error, ValidationError) else repr(error)
        raise StoreError("record_damaged", f"Could not read {path}: {cause}.", remedy) from error
