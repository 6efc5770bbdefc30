"""Repertoires on disk, with an expert's corrections, and the descriptions of a result folder's calls."""

import dataclasses
import re
import typing
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from dolphinlab.discovery.calltypes.naming import NONE_LABELLED
from dolphinlab.discovery.repertoire import Repertoire
from dolphinlab.discovery.sound.scales import stored_scales
from dolphinlab.discovery.teaching import with_corrections, with_hand_edits
from dolphinlab.errors import InputError
from dolphinlab.files.archives import load_model, save_model
from dolphinlab.files.claims import CORRECTIONS
from dolphinlab.files.correction_log import Entry, in_force, read_log
from dolphinlab.files.corrections import Corrections
from dolphinlab.files.mended import mended_in, with_mended_descriptions
from dolphinlab.files.ownership import edited, owned

REPERTOIRE = "repertoire.npz"
DESCRIPTIONS = "descriptions.npy"
T = TypeVar("T")


@cache
def _stored(kind: Any) -> dict[str, Any]:
    """The fields that make a record what it is, with their types. A user's function cannot be stored."""
    hints = typing.get_type_hints(kind)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind) if field.compare}


def flatten_record(record: Any, prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for field in _stored(record.__class__):
        name, value = prefix + field, getattr(record, field)
        flat |= flatten_record(value, f"{name}.") if dataclasses.is_dataclass(value) else {name: value}
    return flat


def build_record(kind: Callable[..., T], flat: Mapping[str, Any], prefix: str = "") -> T:
    values = {}
    for field, hint in _stored(kind).items():
        name = prefix + field
        values[field] = (
            flat[name]
            if name in flat
            else build_record((typing.get_args(hint) or [hint])[0], flat, f"{name}.")
        )
    return kind(**values)


def save(path: Path, record: Any) -> None:
    """Write nested dataclasses of arrays and plain values, each under its dotted name."""
    flat = flatten_record(record)
    arrays = {name: value for name, value in flat.items() if isinstance(value, np.ndarray)}
    save_model(
        path, type(record).__name__.lower(), {name: flat[name] for name in flat if name not in arrays}, arrays
    )


def _from_format_1(facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """A repertoire of format 1 describes every call by its box, with weights that it does not state."""
    scales = stored_scales({name.removeprefix("scales."): facts[name] for name in facts if "scales." in name})
    weights = {"shape": 1.0, "texture": 0.8, "pitch": 0.28, "place": 0.4, "lines": 0.27, "length": 0.25}
    numbers = [int(name[1:]) for name in arrays["catalogue.types"].tolist() if re.fullmatch(r"t\d+", name)]
    return {
        **facts,
        **flatten_record(NONE_LABELLED, "labelled."),
        "rejections": None,
        "catalogue.stability": np.full(len(arrays["catalogue.types"]), np.nan),
        "catalogue.repeat": 2.3,
        "catalogue.furthest": 3.1,
        "catalogue.issued": max(numbers, default=0),
        "catalogue.name_accuracy": {},
        "scales.voices": scales.voices,
        "weights": weights,
        "draws_whistles": False,
        "settings": {
            "scales": dataclasses.asdict(scales),
            "clips": facts["clips"],
            "codes": len(arrays["codebook"]),
        },
        "founders": np.empty(0, str),
        "describer": None,
    }


def load(path: Path, kind: type[T]) -> T:
    facts, arrays = load_model(path, kind.__name__.lower())
    try:
        if kind is Repertoire and "weights" not in facts:
            facts = _from_format_1(facts, arrays)
        return build_record(kind, facts | arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: a part is missing.") from error


def description_rows(ids: np.ndarray, descriptions: np.ndarray) -> np.ndarray:
    """The records that descriptions.npy holds."""
    layout = np.dtype([("id", "S15"), ("description", np.float16, descriptions.shape[1:])])
    return np.asarray(np.rec.fromarrays([ids, descriptions], dtype=layout))


def read_descriptions(folder: Path, history: list[Entry] | None = None) -> tuple[pd.Index, np.ndarray]:
    """The ids of a result folder's calls, the mended ones too, and their [call, step, dimension].

    history: the corrections to go by, in place of all that are in force.
    """
    damaged = InputError(f"{folder / DESCRIPTIONS} is missing or damaged. Restore it from a copy.")
    try:
        records = np.load(folder / DESCRIPTIONS, mmap_mode="r")
        ids, descriptions = pd.Index(records["id"].astype(str)), records["description"]
    except Exception as error:  # NumPy parses the header as Python, which can fail in any way
        raise damaged from error
    if descriptions.ndim != 3 or not ids.is_unique or edited(folder, DESCRIPTIONS):
        raise damaged
    try:
        mended = mended_in(in_force(read_log(folder / CORRECTIONS)) if history is None else history)
        return with_mended_descriptions(ids, descriptions, mended)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{folder / CORRECTIONS} is damaged: a description does not fit.") from error


def read_repertoire(folder: Path, *, review: bool = True) -> Repertoire:
    """A result folder's repertoire, as edits to the types in calls.csv and then the `review` have left it."""
    has_calls, reviewed = (folder / "calls.csv").exists(), review and (folder / CORRECTIONS).exists()
    if has_calls and not (folder / REPERTOIRE).exists():
        raise InputError(
            f"{folder} has no repertoire: no calls were found to learn one from. "
            "To learn one from calls that you have added, give this folder to discover as --calls."
        )
    repertoire = load(folder / REPERTOIRE, Repertoire)
    maybe_edited = has_calls and not owned(folder, ["calls.csv"])
    if not (maybe_edited or reviewed):
        return repertoire
    corrections = Corrections(folder, ["kind"])
    calls, (ids, descriptions) = corrections.all_calls(), read_descriptions(folder)
    mended = calls["id"].isin(list(corrections.mended))
    if maybe_edited:
        repertoire = with_hand_edits(repertoire, calls[~mended], ids, descriptions)
    if reviewed:
        calls["corrected"] |= mended & (calls["type"] != "")  # whoever drew a call has seen its type
        repertoire = with_corrections(repertoire, calls, corrections.type_map, ids, descriptions)
    return repertoire
