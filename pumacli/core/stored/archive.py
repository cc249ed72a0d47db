"""The container of model and state files: safetensors, with one JSON header and a checksum over both."""

import hashlib
import json
import struct
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load, save

from pumacli.core.errors import PuadError
from pumacli.core.stored.versions import Format

KEY = "puad"


@dataclass(frozen=True)
class Archive:
    format: int
    header: dict[str, Any]
    arrays: dict[str, np.ndarray]


def _canonical(header: Mapping[str, Any]) -> str:
    return json.dumps(header, sort_keys=True, separators=(",", ":"))


def _checksum(header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(_canonical(header).encode())
    for name in sorted(arrays):
        digest.update(f"{name}:{arrays[name].dtype.str}:{arrays[name].shape}".encode())
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()


def pack(kind: str, archive: Archive) -> bytes:
    # safetensors writes raw memory, and would silently scramble an array that is not contiguous.
    arrays = {name: np.ascontiguousarray(array) for name, array in archive.arrays.items()}
    header = json.loads(_canonical({**archive.header, "kind": kind, "format": archive.format}))
    return save(arrays, {KEY: _canonical(header | {"sha256": _checksum(header, arrays)})})


def peek(path: Path, form: Format) -> dict[str, Any]:
    """A file's header in the current format. Unless it is older or looks wrong, its arrays stay unread."""
    with suppress(OSError, SafetensorError, ValueError, KeyError, TypeError), safe_open(path, "np") as file:
        header = json.loads(file.metadata()[KEY])
        if (header.pop("kind"), header.pop("format")) == (form.kind, form.number) and header.pop("sha256"):
            return header
    archive = unpack(path.read_bytes(), str(path), form)
    form.upgrade({"header": archive.header, "arrays": archive.arrays}, archive.format)
    return archive.header


def unpack(content: bytes, name: str, form: Format) -> Archive:
    """A file of this kind as it was written, in the current format or an earlier one."""
    kind, remedy = form.kind, form.remedy
    if content[8:9] != b"{" or f'"{KEY}"'.encode() not in content[:64]:
        raise PuadError(f"{name} is {'not a puad ' + kind + ' file' if content else 'empty'}. {remedy}")
    try:
        (length,) = struct.unpack("<Q", content[:8])
        header = json.loads(json.loads(content[8 : 8 + length])["__metadata__"][KEY])
        if header["kind"] != kind:
            raise PuadError(
                f"{name} is a puad {header['kind']} file, not a {kind} file. Check the order of the arguments."
            )
        number = form.check_number(header["format"], name)
        arrays = load(content)
        if header.pop("sha256") != _checksum(header, arrays):
            raise PuadError(f"{name} was altered or damaged: its checksum does not match. {remedy}")
    except (ValueError, KeyError, TypeError, SafetensorError, RecursionError) as error:
        raise PuadError(f"{name} is cut short or damaged. {remedy}") from error
    del header["kind"], header["format"]
    return Archive(number, header, arrays)
