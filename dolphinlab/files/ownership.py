"""The one rule for replacing and deleting files.

We replace or delete only a file that we wrote and that is unchanged since, and only once its successor is
ready. Anything else is kept, and named in the log.

To this end a folder has a hidden ledger with the SHA-256 of each file that we wrote in it. New files are
first written to a draft folder, and `publish` then moves them in. Commands do so through `claims.claim`
and `claims.claim_file`.
"""

import hashlib
import json
import logging
import os
import shutil
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from filelock import BaseFileLock, FileLock

from dolphinlab.errors import InputError
from dolphinlab.files.atomic import move, write_text

HIDDEN = ".dolphinlab"  # holds a folder's ledger, locks, drafts and unfinished work
LEDGER = f"{HIDDEN}/written.json"
_NAMED = 5  # files in one message
log = logging.getLogger("dolphinlab")


def digest(path: Path | str) -> str:
    """A fingerprint of a file's content."""
    with open(path, "rb", buffering=0) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _hidden(folder: Path) -> Path:
    try:
        (folder / HIDDEN).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make or write to the folder {folder}: {error.strerror}.") from error
    return folder / HIDDEN


def lock(folder: Path, purpose: str) -> BaseFileLock:
    """A lock that one thread of one process holds at a time. The system frees it if that process dies."""
    return FileLock(os.path.realpath(_hidden(folder) / f"{purpose}.lock"), is_singleton=True)


@contextmanager
def drafting(folder: Path, name: str | None = None) -> Iterator[Path]:
    """An empty hidden folder, on the same disk as `folder`, that is gone after the block."""
    draft = _hidden(folder) / (name or uuid.uuid4().hex)
    shutil.rmtree(draft, ignore_errors=True)  # left by a killed run
    draft.mkdir()
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def read_ledger(folder: Path) -> dict[str, list[str]]:
    try:
        return dict(json.loads((folder / LEDGER).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}  # then no file is ours, which is the safe side


def _record(folder: Path, digests: Mapping[str, list[str]]) -> None:
    write_text(folder / LEDGER, json.dumps(read_ledger(folder) | dict(digests), indent=1, sort_keys=True))


def names_in(folder: Path) -> list[str]:
    """The paths of all files within a folder, but for our hidden ones. A study may have 100,000."""
    names: list[str] = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != HIDDEN]
        within = Path(parent).relative_to(folder).parts
        names += ("/".join([*within, name]) for name in files)
    return names


def _present(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """The digests of those files that exist. We write no links or folders, so these get none."""
    paths = {name: folder / name for name in names if os.path.lexists(os.path.join(folder, name))}
    return {
        name: digest(path) if path.is_file() and not path.is_symlink() else "" for name, path in paths.items()
    }


def owned(folder: Path, names: Iterable[str]) -> set[str]:
    """Those of these files that we wrote, and that are unchanged since."""
    ledger = read_ledger(folder)
    return {name for name, found in _present(folder, names).items() if found in ledger.get(name, ())}


def edited(folder: Path, name: str) -> bool:
    """Whether we wrote this file, and it has changed since. Without a ledger, we cannot tell."""
    return bool(read_ledger(folder).get(name)) and not owned(folder, [name])


def written(folder: Path, subfolder: str) -> set[str]:
    """The files of a subfolder that we wrote, whether or not they have changed since."""
    names = {path.relative_to(folder).as_posix() for path in folder.glob(f"{subfolder}/*")}
    return names & {name for name, digests in read_ledger(folder).items() if digests}


def unrecorded(folder: Path, names: Iterable[str]) -> set[str]:
    """Those of these files that exist, and of which the ledger knows nothing."""
    return {name for name in set(names) - read_ledger(folder).keys() if os.path.lexists(folder / name)}


def adopt(folder: Path, texts: Mapping[str, str]) -> set[str]:
    """Record as ours the files that hold just what we would have written, and return their names."""
    with lock(folder, "files"):
        present = _present(folder, texts)
        same = {name: [found] for name, found in present.items() if found == text_digest(texts[name])}
        _record(folder, {name: [] for name in unrecorded(folder, present)} | same)
    return set(same)


def _move_all(moves: Iterable[tuple[Path, Path, Path]]) -> None:
    """Make every move (source, target, the file to blame), or none: a spreadsheet may hold one file open."""
    with ExitStack() as undo:
        for source, target, blame in moves:
            move(source, target, blame=blame)
            undo.callback(move, target, source, blame=blame)
        undo.pop_all()


def kept_message(names: Collection[str], where: str = "") -> str:
    """A sentence about the files that the rule has saved."""
    listed = ", ".join(sorted(names)[:_NAMED])
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return f"Edited, or not known to be dolphinlab's, and so kept {where}: {listed}{more}."


def publish(
    draft: Path, folder: Path, *, outdated: Iterable[str] = (), movable: Collection[str] = (), seal: str = ""
) -> set[str]:
    """Move the files of `draft` into `folder`, and delete the `outdated` ones, as far as the rule allows.

    Files go by their paths within the folder. One that is not ours stays, and its successor is dropped,
    unless it is `movable`: then it goes to a new subfolder kept-1, kept-2, ... Returns those that stay.
    The file `seal` leaves first and arrives last, so that it never lies among the files of another run.
    """
    new = {name: digest(os.path.join(draft, name)) for name in names_in(draft)}
    with lock(folder, "files"), drafting(folder) as trash:
        present = _present(folder, {*new, *outdated})
        ours = owned(folder, present)
        identical = {name for name in present if present[name] == new.get(name)}
        leaving = ours - identical
        theirs = set(present) - ours - identical
        aside = theirs.intersection(movable)
        staying = theirs - aside
        # Both versions are recorded, so that either is known if we are killed half way.
        former = {name: [present[name]] for name in leaving}
        _record(folder, {name: [new[name], *former.get(name, [])] for name in new.keys() - staying})
        shelf = next(folder / f"kept-{n}" for n in count(1) if not os.path.lexists(folder / f"kept-{n}"))
        moves = []
        for name in sorted(leaving | aside, key=lambda name: name != seal):
            moves.append((folder / name, (shelf if name in aside else trash) / name, folder / name))
        for name in sorted(new.keys() - identical - staying, key=lambda name: name == seal):
            moves.append((draft / name, target := folder / name, target))
        _move_all(moves)
    if aside:
        log.warning(kept_message(aside, f"in {shelf}"))
    if staying:
        log.warning(kept_message(staying, f"unchanged in {folder}"))
    return staying


def update(folder: Path, texts: Mapping[str, str]) -> set[str]:
    """Bring text files up to date by the rule. Returns the names of those that were kept instead."""
    with lock(folder, "files"), drafting(folder) as draft:
        for name in texts.keys() - adopt(folder, texts):
            write_text(draft / name, texts[name])
        return publish(draft, folder)
