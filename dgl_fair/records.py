"""The JSON that describes a model, a checkpoint or a store: versioned, and with a checksum."""

import hashlib
import json
from pathlib import Path
from typing import Any

from . import __version__
from .errors import InputError
from .files import write_json

Record = dict[str, Any]


def sealed(version: int, content: Record, payload: bytes = b"") -> Record:
    """`content` with its format version, and a checksum that also covers `payload`."""
    record = {"format_version": version, "written_by": __version__, **content}
    return record | {"sha256": _digest(record, payload)}


def unsealed(text: bytes | str, version: int, where: str, payload: bytes = b"") -> Record:
    """The record in `text`, unless it is damaged or newer than `version`. Errors name `where`."""
    try:
        record = json.loads(text)
        found, digest = int(record["format_version"]), record.pop("sha256")
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"The {where} is damaged. Restore it, or make it again.") from error
    if found > version:
        raise InputError(
            f"The {where} has format version {found}, and this dgl-fair reads up to {version}. "
            "Upgrade dgl-fair."
        )
    if digest != _digest(record, payload):
        raise InputError(
            f"The {where} was altered or cut short: its checksum differs. Restore it, or make it "
            "again."
        )
    return record


def write_record(path: Path, version: int, content: Record) -> None:
    """Write `content` as JSON, with its format version and checksum."""
    write_json(path, sealed(version, content))


def read_record(path: Path, version: int, what: str, payload: Path | None = None) -> Record:
    """Read and check a record, whose checksum may cover the file `payload`. Errors name `what`."""
    try:
        text, covered = path.read_bytes(), payload.read_bytes() if payload else b""
    except OSError as error:
        raise InputError(
            f"{path.parent} holds no {what}: {error.filename}: {error.strerror}."
        ) from error
    return unsealed(text, version, f"{what} in {path.parent}", covered)


def _digest(record: Record, payload: bytes) -> str:
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode() + payload).hexdigest()
