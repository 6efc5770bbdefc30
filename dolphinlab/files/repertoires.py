"""Repertoires on disk, with an expert's corrections, and the descriptions of a result folder's calls."""

import dataclasses
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from dolphinlab.discovery.catalogue import Catalogue
from dolphinlab.discovery.dtw import References
from dolphinlab.discovery.repertoire import Repertoire
from dolphinlab.errors import InputError
from dolphinlab.files.corrections import Corrections
from dolphinlab.files.models import load_model, save_model
from dolphinlab.files.results import CORRECTIONS

REPERTOIRE = "repertoire.npz"
DESCRIPTIONS = "descriptions.npy"
_CORRECTED_PER_TYPE = 200  # calls placed by the expert that become examples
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


def load(path: Path, kind: type[T]) -> T:
    facts, arrays = load_model(path, kind.__name__.lower())
    try:
        return _build(kind, facts | arrays)
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: a part is missing.") from error


def read_descriptions(folder: Path) -> tuple[pd.Index, np.ndarray]:
    """The ids of a result folder's calls, and their [call, step, dimension], left on disk until used."""
    try:
        records = np.load(folder / DESCRIPTIONS, mmap_mode="r")
        return pd.Index(records["id"].astype(str)), records["description"]
    except (OSError, ValueError, EOFError, IndexError) as error:
        raise InputError(f"{folder / DESCRIPTIONS} is missing or damaged.") from error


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


def read_repertoire(folder: Path) -> Repertoire:
    """A result folder's repertoire, as its corrections have left it."""
    if (folder / "calls.csv").exists() and not (folder / REPERTOIRE).exists():
        raise InputError(f"{folder} has no repertoire: no calls were found to learn one from.")
    repertoire = load(folder / REPERTOIRE, Repertoire)
    if not (folder / CORRECTIONS).exists():
        return repertoire
    corrections = Corrections(folder)
    calls, names = corrections.all_calls(), corrections.type_map
    # A rejected call becomes an example of no type, so that sounds like it stay untyped.
    placed = calls[calls["corrected"] & (calls["kind"] != "clicks")]
    placed = placed.assign(type=placed["type"].mask(placed["rejected"], ""))
    was_example = placed["id"].isin(repertoire.catalogue.ids)
    placed = placed[
        was_example
        | (placed.sort_values("id").groupby("type").cumcount() < _CORRECTED_PER_TYPE).reindex(placed.index)
    ]
    ids, descriptions = read_descriptions(folder)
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
