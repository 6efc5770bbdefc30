"""What the early stages of a run found, kept so that a change to a later setting need not redo them.

Each part is named by a fingerprint of all that decides it. So a stale part is never asked for, and a lost
one only costs time.
"""

import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, reduce
from pathlib import Path
from typing import Any, TypeVar
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from dolphinlab.errors import InputError
from dolphinlab.files.atomic import atomic
from dolphinlab.files.ownership import HIDDEN
from dolphinlab.files.repertoires import build_record, flatten_record

STAGES = f"{HIDDEN}/stages.zip"
T = TypeVar("T")


def _checksum(header: bytes, arrays: Iterable[np.ndarray]) -> bytes:
    return b"%d" % reduce(lambda total, array: zlib.crc32(_raw(array), total), arrays, zlib.crc32(header))


def _raw(array: np.ndarray) -> memoryview:
    return array.ravel().view(np.uint8).data


@cache
def _spelt(dtype: np.dtype) -> str:
    return json.dumps(dtype_to_descr(dtype))


@cache
def _dtype(text: str) -> np.dtype:
    return descr_to_dtype(json.loads(text))


def save_part(path: Path, record: Any) -> None:
    """Write nested dataclasses as a line of JSON, the arrays' bytes and a checksum.

    For the small part of a clip, an npz takes several times as long. Only this very code reads a part.
    """
    flat = flatten_record(record)
    arrays = {name: flat.pop(name) for name in list(flat) if isinstance(flat[name], np.ndarray)}
    layouts = {name: (_spelt(array.dtype), array.shape) for name, array in arrays.items()}
    header = json.dumps([flat, layouts]).encode() + b"\n"
    with atomic(path) as scratch, scratch.open("wb") as stream:
        stream.writelines([header, *map(_raw, arrays.values()), _checksum(header, arrays.values())])


def load_part(path: Path, kind: type[T]) -> T:
    with path.open("rb") as stream, suppress(ValueError, TypeError, MemoryError):
        flat, layouts = json.loads(header := stream.readline())
        arrays = {name: np.empty(shape, _dtype(text)) for name, (text, shape) in layouts.items()}
        for array in arrays.values():
            stream.readinto(_raw(array))
        if stream.read() == _checksum(header, arrays.values()):
            return build_record(kind, flat | arrays)
    path.unlink()
    raise InputError(f"{path} was damaged, and is now removed. Run again to resume.")


def kept_parts(folders: Iterable[Path], code: str) -> Iterator[tuple[str, bytes]]:
    """The name and content of each part that this version of the code left in these result folders."""
    for folder in folders:
        with suppress(OSError, BadZipFile, zlib.error), ZipFile(folder / STAGES) as archive:
            for name in archive.namelist() if archive.comment == code.encode() else ():
                yield Path(name).name, archive.read(name)


def keep_parts(parts: Iterable[tuple[str, bytes]], folder: Path, code: str) -> None:
    with atomic(folder / STAGES) as scratch, ZipFile(scratch, "w") as archive:
        archive.comment, seen = code.encode(), set()
        for name, content in parts:
            if name not in seen:
                archive.writestr(name, content)
                seen.add(name)
