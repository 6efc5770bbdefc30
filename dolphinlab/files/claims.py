"""Claiming the place for a run's results, so that no run mixes with another or replaces it unasked.

    with claim(folder, run, OUTPUTS, overwrite=overwrite) as claimed:  # refuses before any work is done
        write_table(table, claimed.draft / "table.csv")
        claimed.publish()  # until here the folder is untouched, whatever fails
        render_report("compare", folder)

    with claim_file(path, run, overwrite=overwrite) as draft:  # published if the block ends well
        save_model(draft, ...)

`run` is anything that JSON holds, and names all that decides the result: command, inputs and settings. The
same run may be repeated; a different one needs `overwrite`. Even then, the rule of `ownership` holds: a file
that was edited, or is not ours, is moved to a subfolder kept-1 if it is in the way.
"""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import Timeout

from dolphinlab.errors import InputError, plain_errors
from dolphinlab.files.archives import FORMAT_VERSION
from dolphinlab.files.atomic import write_text
from dolphinlab.files.ownership import HIDDEN, drafting, lock, names_in, owned, publish, written
from dolphinlab.files.ownership import digest as digest

RUN = "run.json"
CORRECTIONS = "corrections.jsonl"
FIGURES = "figures"  # the subfolder of a report's figures, which come and go with it
_OVERWRITE = "--overwrite (in Python, overwrite=True)"


def damaged_run(folder: Path) -> InputError:
    return InputError(f"{folder / RUN} is damaged. Restore it from a copy, or run again into another folder.")


@plain_errors()
def read_run(folder: Path) -> dict[str, Any]:
    """The command, inputs and settings that made a result folder."""
    path = folder / RUN
    if not path.is_file():
        raise InputError(f"{folder} is not a dolphinlab result folder: it has no {RUN}.")
    try:
        run = json.loads(path.read_text(encoding="utf-8"))
        newer = run["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise damaged_run(folder) from error
    if newer:
        raise InputError(f"{folder} was written by a newer dolphinlab. Upgrade dolphinlab.")
    return run


def _stamped(run: Mapping[str, Any]) -> dict[str, Any]:
    """A run as it reads back from disk."""
    return json.loads(
        json.dumps({"format_version": FORMAT_VERSION, "dolphinlab": version("dolphinlab"), **run})
    )


def _matching(folder: Path, patterns: Iterable[str]) -> set[str]:
    return {path.relative_to(folder).as_posix() for pattern in patterns for path in folder.glob(pattern)}


def _earlier_outputs(folder: Path, run: Mapping[str, Any]) -> list[str]:
    patterns = run.get("outputs", [])
    # run.json can be edited, and must not be able to point at files elsewhere.
    if not isinstance(patterns, list) or not all(
        isinstance(pattern, str) and Path(pattern).name and not Path(pattern).anchor and ".." not in pattern
        for pattern in patterns
    ):
        raise damaged_run(folder)
    return patterns


def _refuse_corrected(folder: Path) -> None:
    if (folder / CORRECTIONS).exists():
        raise InputError(f"{folder} holds corrections, which are never overwritten. Choose another folder.")


@contextmanager
def _alone(folder: Path, purpose: str, place: Path) -> Iterator[None]:
    try:
        held = lock(folder, purpose).acquire(blocking=False)
    except Timeout as error:
        raise InputError(
            f"Another run is writing to {place}. Wait for it, or choose another place."
        ) from error
    with held:
        yield


@dataclass(frozen=True)
class Claim:
    """A folder that is ours alone for now. Write the results into `draft`, then call `publish`."""

    folder: Path
    draft: Path
    run: dict[str, Any]
    earlier: dict[str, Any]  # the run that the folder holds, if any
    shared: tuple[str, ...]
    overwrite: bool

    @property
    def repeated(self) -> bool:
        return self.run == self.earlier

    def publish(self) -> None:
        """Move the draft into the folder, in place of the files of a different run."""
        write_text(self.draft / RUN, json.dumps(self.run, indent=1))
        patterns = []  # a run that is repeated, perhaps only in part, outdates nothing
        if not self.repeated:
            patterns = [*self.run["outputs"], *_earlier_outputs(self.folder, self.earlier)]
        figures = set() if self.repeated else written(self.folder, FIGURES)
        # A pattern without a wildcard is a name: a file of the old run must not stay under it.
        in_the_way = {*names_in(self.draft), *patterns} - _matching(self.folder, self.shared)
        with lock(self.folder, "corrections"):
            if not self.repeated:
                _refuse_corrected(self.folder)  # a review may have begun meanwhile
            publish(
                self.draft,
                self.folder,
                outdated=_matching(self.folder, patterns) | figures,
                movable=in_the_way | figures if self.overwrite else {RUN},
                seal=RUN,
            )
        if figures:
            with suppress(OSError):  # the user keeps files there
                (self.folder / FIGURES).rmdir()


@contextmanager
def claim(
    folder: Path,
    run: Mapping[str, Any],
    outputs: Iterable[str],
    *,
    shared: Iterable[str] = (),
    overwrite: bool = False,
) -> Iterator[Claim]:
    """Lock `folder` for this run, or refuse. `outputs` are the glob patterns of the files that it writes.

    `shared` are those of the patterns under which users keep files of their own. These are never moved.
    """
    with plain_errors():
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file; the results need a folder.")
        with _alone(folder, "run", folder), drafting(folder, "draft") as draft:
            earlier = read_run(folder) if (folder / RUN).exists() else {}
            ours = _stamped({"outputs": list(outputs), **run})
            claimed = Claim(folder, draft, ours, earlier, tuple(shared), overwrite)
            if not claimed.repeated:
                _refuse_corrected(folder)
                found = _matching(folder, [*ours["outputs"], *_earlier_outputs(folder, earlier)])
                if (old := found - _matching(folder, claimed.shared)) and not overwrite:
                    changes = ", ".join(key for key in ours if ours[key] != earlier.get(key))
                    detail = f"it differs in: {changes}" if earlier else min(old)
                    raise InputError(
                        f"{folder} holds the results of a different run ({detail}). "
                        f"Choose another folder, or replace them with {_OVERWRITE}."
                    )
            yield claimed


@contextmanager
def claim_file(path: Path, run: Mapping[str, Any], *, overwrite: bool = False) -> Iterator[Path]:
    """Lock a single file for this run, or refuse. Yields the path at which to write its successor."""
    folder, name = path.parent, path.name
    note, ours = folder / HIDDEN / f"{name}.{RUN}", json.dumps(_stamped(run), indent=1)
    with plain_errors():
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file to write.")
        with _alone(folder, f"run-{name}", path), drafting(folder, f"draft-{name}") as draft:
            repeated = note.is_file() and note.read_bytes() == ours.encode() and owned(folder, [name])
            if os.path.lexists(path) and not (repeated or overwrite):
                raise InputError(
                    f"{path} exists, and is not the untouched result of this same run. "
                    f"Choose another name, or replace it with {_OVERWRITE}."
                )
            yield draft / name
            publish(draft, folder, movable={name})
            write_text(note, ours)
