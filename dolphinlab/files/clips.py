"""The CLIPS table: which recording holds which class, and which recordings belong together."""

import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from dolphinlab.errors import InputError
from dolphinlab.files.audio import find_audio
from dolphinlab.files.columns import Columns
from dolphinlab.files.groups import read_groups
from dolphinlab.files.tables import column_key, match_files, read_table
from dolphinlab.wording import listed

log = logging.getLogger("dolphinlab")


def _locate(typed_names: Iterable[str], folder: Path) -> dict[str, Path]:
    """The file that each name means: the one at that path, or else the one like it below the folder."""
    paths = {name: folder / os.path.expanduser(name.replace("\\", "/")) for name in typed_names if name}
    found = {name: path for name, path in paths.items() if os.path.isfile(path)}
    if len(found) < len(paths):
        known: dict[str, Path] = {}
        with suppress(InputError):  # no audio there at all: the caller names the rows
            known = find_audio(folder)
        found = {name: known[match] for name, match in match_files(paths, known).items()} | found
    return {name: Path(os.path.realpath(path)) for name, path in found.items()}


def read_clips(path: str | os.PathLike[str], label: str, columns: Columns = None) -> pd.DataFrame:
    """A CLIPS table as `file, path, label, group, fold, status`, indexed by its row numbers.

    A blank group or fold stays blank. A row that cannot be used says why in `status`; the others are "ok".
    """
    path = Path(path).expanduser()
    if column_key(label) in ("", "file"):
        raise InputError(f"The label column cannot be {label!r}. Name the column that holds the classes.")
    table = read_table(path, required=("file", label))
    if table.empty:
        raise InputError(f"{path} lists no clips.")
    clips = pd.DataFrame({"file": table["file"], "label": table[label]})
    clips["path"] = clips["file"].map(_locate(clips["file"], path.parent))
    others = table.drop(columns=label)  # grouped by its own label, no class could ever be recognised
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
