"""The CLIPS table: which recording holds which class, and which recordings belong together."""

import logging
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from dolphinlab.errors import InputError
from dolphinlab.files.audio import find_audio
from dolphinlab.files.columns import Choices, Columns, Sheet, choosing, read_sheet
from dolphinlab.files.groups import read_groups
from dolphinlab.files.names import only_stands_in, sound_named
from dolphinlab.files.tables import column_key, match_files
from dolphinlab.wording import listed

log = logging.getLogger("dolphinlab")


def _locate(typed_names: Iterable[str], folder: Path) -> dict[str, Path]:
    """The file that each name means: the one at that path, or else the one like it below the folder."""
    paths = {name: folder / os.path.expanduser(sound_named(name)) for name in typed_names if name}
    found = {name: path for name, path in paths.items() if os.path.isfile(path) and not only_stands_in(name)}
    if len(found) < len(paths):
        known: dict[str, Path] = {}
        with suppress(InputError):  # no audio there at all: the caller names the rows
            known = find_audio(folder)
        matches = match_files(map(sound_named, paths), known)
        found = {
            name: known[matches[sound]] for name in paths if (sound := sound_named(name)) in matches
        } | found
    return {name: Path(os.path.realpath(path)) for name, path in found.items()}


def _read_sheet(path: Path, label: str, choices: Choices) -> Sheet:
    """The table, with the labels in `type`. --column label NAME says what --label says, and must agree."""
    theirs = choices.get("type", label)
    if column_key(label) not in (column_key(theirs), "label", "type"):
        raise InputError(f"The labels cannot be both in {label!r} and in {theirs!r}. Name one column.")
    if column_key(theirs) in ("", "file"):
        raise InputError(f"The label column cannot be {label!r}. Name the column that holds the classes.")
    own = Choices({**choices, "type": theirs})
    sheet = read_sheet(path, ["file"], ["type", "group", "fold"], own)
    if not sheet.chosen("type"):
        raise InputError(f"{path} has no column {theirs!r}. {sheet.listing()}")
    choices.among(sheet.header, ["file", "type", "group", "fold"])
    if sheet.theirs.get("group") == sheet.theirs["type"]:  # no class could then ever be recognised
        sheet.cells = sheet.cells.drop(columns="group")
    if all(
        any(re.match(end, key) for key in sheet.header) for end in ("onset|start|begin", "offset|end|stop")
    ):
        sheet.say("each file is one clip, and is heard whole. The table's times are not used.")
    sheet.tell()
    return sheet


def read_clips(path: str | os.PathLike[str], label: str, columns: Columns = None) -> pd.DataFrame:
    """A CLIPS table as `file, path, label, group, fold, status`, indexed by its row numbers.

    A blank group or fold stays blank. A row that cannot be used says why in `status`; the others are "ok".
    """
    path = Path(path).expanduser()
    with choosing(columns) as choices:
        table = _read_sheet(path, label, choices).cells
    if table.empty:
        raise InputError(f"{path} lists no clips.")
    clips = pd.DataFrame({"file": table["file"], "label": table["type"]})
    clips["path"] = clips["file"].map(_locate(clips["file"], path.parent))
    others = table.drop(columns="type")
    clips["group"] = read_groups(others, same_sound=clips["path"].map(str).where(clips["path"].notna(), ""))
    clips["fold"] = others.get("fold", "")

    clips["status"] = "ok"
    clips.loc[clips["label"] == "", "status"] = f"left out: its {label} is empty"
    clips.loc[clips["path"].isna(), "status"] = f"left out: no such file in {path.parent.resolve()}"
    clips.loc[clips["file"] == "", "status"] = "left out: the row names no file"
    usable = clips[clips["status"] == "ok"]
    for _, same in usable[usable["path"].duplicated(keep=False)].groupby("path"):
        if len(same.drop_duplicates(["label", "group"])) > 1:
            raise InputError(
                f"{path}, rows {listed(same.index)}: {same['file'].iloc[0]} is listed with different labels "
                "or groups. A file is one clip with one label; cut it into several files, or keep one row."
            )
        clips.loc[same.index[1:], "status"] = "left out: the file is already listed"

    for column in ("label", "group"):
        names = pd.Series(usable[column].unique(), dtype=str)
        for _, alike in names.groupby(names.str.casefold().str.split().str.join(" ")):
            if len(alike) > 1:
                log.warning(f"{path.name}: {listed(map(repr, alike))} count as different {column}s.")
    return clips
