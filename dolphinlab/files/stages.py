"""What the early stages of a run found, kept so that a change to a later setting need not redo them.

Each part is named by a fingerprint of all that decides it. So a stale part is never asked for, and a lost
one only costs time.
"""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from dolphinlab.files.atomic import atomic
from dolphinlab.files.ownership import HIDDEN

STAGES = f"{HIDDEN}/stages.zip"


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
