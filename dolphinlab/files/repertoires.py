"""Repertoires on disk, with an expert's corrections, and the descriptions of a result folder's calls."""

import dataclasses
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from dolphinlab.discovery.calltypes.catalogue import Catalogue
from dolphinlab.discovery.patterns.dtw import References
from dolphinlab.discovery.repertoire import Repertoire
from dolphinlab.discovery.sound.scales import stored_scales
from dolphinlab.errors import InputError
from dolphinlab.files.archives import load_model, save_model
from dolphinlab.files.claims import CORRECTIONS
from dolphinlab.files.corrections import Corrections
from dolphinlab.files.ownership import edited, owned

REPERTOIRE = "repertoire.npz"
DESCRIPTIONS = "descriptions.npy"
_CORRECTED_PER_TYPE = 200  # calls placed by the expert that become examples
_TYPED_AT_ONCE = 2_000  # calls, which bounds the table of distances
T = TypeVar("T")


def _flatten(record: Any, prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for field in dataclasses.fields(record):
        name, value = prefix + field.name, getattr(record, field.name)
        flat |= _flatten(value, f"{name}.") if dataclasses.is_dataclass(value) else {name: value}
    return flat


def _build(kind: type[T], flat: Mapping[str, Any], prefix: str = "") -> T:
    values = {}
    for field, hint in typing.get_type_hints(kind).items():
        name = prefix + field
        values[field] = (
            flat[name] if name in flat else _build((typing.get_args(hint) or [hint])[0], flat, f"{name}.")
        )
    return kind(**values)


def save(path: Path, record: Any) -> None:
    """Write nested dataclasses of arrays and plain values, each under its dotted name."""
    flat = _flatten(record)
    arrays = {name: value for name, value in flat.items() if isinstance(value, np.ndarray)}
    save_model(
        path, type(record).__name__.lower(), {name: flat[name] for name in flat if name not in arrays}, arrays
    )


def _from_format_1(facts: Mapping[str, Any]) -> dict[str, Any]:
    """A repertoire of format 1 describes every call by its box, with weights that it does not state."""
    scales = stored_scales({name.removeprefix("scales."): facts[name] for name in facts if "scales." in name})
    weights = {"shape": 1.0, "texture": 0.8, "pitch": 0.28, "place": 0.4, "lines": 0.27, "length": 0.25}
    return {
        **facts,
        "scales.voices": scales.voices,
        "weights": weights,
        "line_weights": {},
        "sensitivity": 1.0,
    }


def load(path: Path, kind: type[T]) -> T:
    facts, arrays = load_model(path, kind.__name__.lower())
    try:
        if kind is Repertoire and "weights" not in facts:
            facts = _from_format_1(facts)
        return _build(kind, facts | arrays)
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: a part is missing.") from error


def read_descriptions(folder: Path) -> tuple[pd.Index, np.ndarray]:
    """The ids of a result folder's calls, and their [call, step, dimension], left on disk until used."""
    damaged = InputError(f"{folder / DESCRIPTIONS} is missing or damaged. Restore it from a copy.")
    try:
        records = np.load(folder / DESCRIPTIONS, mmap_mode="r")
        ids, descriptions = pd.Index(records["id"].astype(str)), records["description"]
    except Exception as error:  # NumPy parses the header as Python, which can fail in any way
        raise damaged from error
    if descriptions.ndim != 3 or not ids.is_unique or edited(folder, DESCRIPTIONS):
        raise damaged
    return ids, descriptions


def _follow(
    catalogue: Catalogue,
    calls: pd.DataFrame,
    names: Mapping[str, str],
    ids: pd.Index,
    descriptions: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The examples from other recordings that go with calls which left their type, and their new types.

    After `annotate`, no example is among the calls under review. Left in the old type, those that are like
    a split-off part would keep claiming its calls. Each follows two of its three nearest calls.
    """
    types = np.array([names.get(name, name) for name in catalogue.types], object)
    now, foreign = types.copy(), ~pd.Index(catalogue.ids).isin(calls["id"])
    calls = calls[~calls["rejected"] & (calls["kind"] != "clicks") & calls["id"].isin(ids)]
    for name, kin in calls.groupby(calls["automatic_type"].map(names)):
        own, stayed = np.flatnonzero(foreign & (types == name)), (kin["type"] == name).sum()
        if len(own) and 2 <= stayed <= len(kin) - 2:  # with no calls on one side, the vote says nothing
            kin = kin.iloc[:: len(kin) // _CORRECTED_PER_TYPE + 1]
            voters = References(descriptions[ids.get_indexer(kin["id"])].astype(np.float32))
            distances = voters.distances(catalogue.descriptions[own].astype(np.float32))
            votes = np.sort(kin["type"].to_numpy(str)[distances.argsort(axis=1)[:, :3]], axis=1)
            agreed = (votes[:, 0] == votes[:, 1]) | (votes[:, 1] == votes[:, 2])
            now[own] = np.where(agreed & (distances.min(axis=1) <= catalogue.reach[own]), votes[:, 1], name)
    return np.flatnonzero(now != types), now[now != types].astype(str)


def _corrected(
    repertoire: Repertoire,
    calls: pd.DataFrame,
    names: Mapping[str, str],
    ids: pd.Index,
    descriptions: np.ndarray,
) -> Repertoire:
    """With its types given these `names`, and with the calls that are marked `corrected` as examples."""
    # A rejected call becomes an example of no type, so that sounds like it stay untyped.
    placed = calls[calls["corrected"] & (calls["kind"] != "clicks")]
    placed = placed.assign(type=placed["type"].mask(placed["rejected"], ""))
    was_example = placed["id"].isin(repertoire.catalogue.ids)
    placed = placed[
        was_example
        | (placed.sort_values("id").groupby("type").cumcount() < _CORRECTED_PER_TYPE).reindex(placed.index)
    ]
    placed = placed[placed["id"].isin(ids)]
    old = repertoire.catalogue
    followers, their_types = _follow(old, calls, names, ids, descriptions)
    catalogue = old.corrected(
        names,
        np.r_[placed["id"].to_numpy(str), old.ids[followers]],
        np.r_[placed["type"].to_numpy(str), their_types],
        np.r_[descriptions[ids.get_indexer(placed["id"])], old.descriptions[followers]],
    )
    click_type = names.get(repertoire.click_type, repertoire.click_type)
    return dataclasses.replace(repertoire, catalogue=catalogue, click_type=click_type)


def _with_hand_edits(
    repertoire: Repertoire, calls: pd.DataFrame, ids: pd.Index, descriptions: np.ndarray
) -> Repertoire:
    """Follow the types that were changed in calls.csv itself, which we find by typing its calls again.

    A type that none of its calls kept is renamed. Any other changed call counts as moved.
    """
    calls = calls[calls["id"].isin(ids)]
    typed = calls["automatic_type"]  # as in calls.csv, before any review
    given = pd.Series(repertoire.click_type, calls.index, object)
    voiced = np.flatnonzero(calls["kind"] != "clicks")
    for start in range(0, len(voiced), _TYPED_AT_ONCE):
        part = voiced[start : start + _TYPED_AT_ONCE]
        given.iloc[part], _ = repertoire.catalogue.assign(
            descriptions[ids.get_indexer(calls["id"].iloc[part])]
        )
    if (given == typed).all():
        return repertoire
    names = {old: old if (now == old).any() else now.mode()[0] for old, now in typed.groupby(given) if old}
    moved = typed != given.map(names).fillna("")
    calls = calls.assign(type=typed, automatic_type=given, corrected=moved, rejected=False)
    return _corrected(repertoire, calls, names, ids, descriptions)


def read_repertoire(folder: Path) -> Repertoire:
    """A result folder's repertoire, as edits to the types in calls.csv and then the review have left it."""
    has_calls, reviewed = (folder / "calls.csv").exists(), (folder / CORRECTIONS).exists()
    if has_calls and not (folder / REPERTOIRE).exists():
        raise InputError(f"{folder} has no repertoire: no calls were found to learn one from.")
    repertoire = load(folder / REPERTOIRE, Repertoire)
    maybe_edited = has_calls and not owned(folder, ["calls.csv"])
    if not (maybe_edited or reviewed):
        return repertoire
    corrections = Corrections(folder, ["kind"])
    calls, (ids, descriptions) = corrections.all_calls(), read_descriptions(folder)
    if maybe_edited:
        repertoire = _with_hand_edits(repertoire, calls, ids, descriptions)
    if reviewed:
        repertoire = _corrected(repertoire, calls, corrections.type_map, ids, descriptions)
    return repertoire
