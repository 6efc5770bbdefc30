"""What a comparison rests on: stretches of recording with one context each, and the sounds in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dolphinlab.comparison.expressions import from_texts, matches
from dolphinlab.comparison.sequences import split_at_silences
from dolphinlab.wording import listed

MAX_NAMES = 300
WHOLE_CLIP_SHARE = 0.98  # a call that fills so much of its recording was cut out
RARE = "(all rarer ones)"


@dataclass(frozen=True)
class Observations:
    """`stretches` has `file, context, group, onset_s, offset_s, minutes, sample_rate_hz`.

    `calls` and `patterns` point into it with a column `stretch`. `measures` has the numbers of each call,
    under its index in `calls`. `rules` are over patterns. `notes` say what was left out.
    """

    stretches: pd.DataFrame
    calls: pd.DataFrame
    patterns: pd.DataFrame | None
    rules: list[str]
    gap_s: float
    grouped: bool
    notes: list[str]
    measures: pd.DataFrame
    call_rules: list[str]

    @property
    def contexts(self) -> list[str]:
        return sorted(set(self.stretches["context"]))

    def renamed(self, contexts: Mapping[str, str]) -> "Observations":
        """The study with its contexts renamed or pooled. Those that are not named are left out."""
        stretches = self.stretches.assign(context=self.stretches["context"].map(contexts)).dropna(
            subset="context"
        )
        calls, patterns = (
            t if t is None else t[t["stretch"].isin(stretches.index)] for t in (self.calls, self.patterns)
        )
        return replace(self, stretches=stretches, calls=calls, patterns=patterns)

    def without_rates(self) -> "Observations":
        return replace(self, stretches=self.stretches.assign(minutes=np.nan))

    def transitions(self) -> pd.DataFrame:
        """Each typed call that directly follows another in its stretch: `stretch, first, then, gap_s`."""
        first, then = self.calls.iloc[:-1].reset_index(drop=True), self.calls.iloc[1:].reset_index(drop=True)
        follows = (first["stretch"] == then["stretch"]) & (first["type"] != "") & (then["type"] != "")
        steps = first[["stretch"]].assign(
            first=first["type"], then=then["type"], gap_s=then["onset_s"] - first["offset_s"]
        )
        return steps[follows]

    def rule_matches(self, over: str = "patterns") -> pd.DataFrame:
        """Which rules each sequence of "patterns" or "calls" matches, indexed by the sequence's stretch."""
        sounds, rules = (self.calls, self.call_rules) if over == "calls" else (self.patterns, self.rules)
        assert sounds is not None
        sequences, stretch = split_at_silences(sounds.assign(file=sounds["stretch"]), self.gap_s)
        return pd.DataFrame(matches(from_texts(rules, sequences.names), sequences).T, stretch, rules)


def tally(rows: np.ndarray, names: pd.Series, size: int) -> pd.DataFrame:
    """How often each name occurs in each of `size` rows, commonest first; the rarest share a column."""
    codes, found = pd.factorize(names, sort=True)
    order = np.argsort(-np.bincount(codes), kind="stable")
    columns = list(found[order[:MAX_NAMES]])
    if len(found) > MAX_NAMES:
        columns.append(RARE)
    column_of_code = np.minimum(np.argsort(order), MAX_NAMES)
    cells = rows * len(columns) + column_of_code[codes]
    counts = np.bincount(cells, minlength=size * len(columns))
    return pd.DataFrame(counts.reshape(size, len(columns)), columns=columns)


def _place(sounds: pd.DataFrame, stretches: pd.DataFrame) -> pd.DataFrame:
    """The sounds that start within a stretch, in order, with its number."""
    files = pd.Index(stretches["file"].unique())
    file, range_file = files.get_indexer(sounds["file"]), files.get_indexer(stretches["file"])
    onset_s, range_onset_s = sounds["onset_s"].to_numpy(float), stretches["onset_s"].to_numpy(float)
    starts = range_file + 1j * range_onset_s  # complex numbers sort by the file first, and then by the time
    order = np.argsort(starts)
    latest = np.searchsorted(starts[order], file + 1j * onset_s, side="right") - 1
    rows = np.flatnonzero(latest >= 0)
    stretch = order[latest[rows]]
    inside = (range_file[stretch] == file[rows]) & (onset_s[rows] < stretches["offset_s"].to_numpy()[stretch])
    rows, stretch = rows[inside], stretch[inside]
    order = np.lexsort((sounds["offset_s"].to_numpy(float)[rows], onset_s[rows], stretch))
    return sounds.iloc[rows[order]].reset_index(drop=True).assign(stretch=stretch[order])


def make_observations(
    calls: pd.DataFrame,
    stretches: pd.DataFrame,
    patterns: pd.DataFrame | None = None,
    rules: Sequence[str] = (),
    gap_s: float = np.nan,
    *,
    measures: pd.DataFrame | None = None,
    call_rules: Sequence[str] = (),
) -> Observations:
    """Put each sound in its stretch. Stretches need `file` and `context`, and must not overlap."""
    defaults = {
        "group": "",
        "onset_s": 0.0,
        "offset_s": np.inf,
        "duration_s": np.nan,
        "sample_rate_hz": np.nan,
    }
    stretches = stretches.assign(**{name: value for name, value in defaults.items() if name not in stretches})
    stretches, notes = stretches.reset_index(drop=True), []
    named = stretches["group"] != ""
    # A blank beside one range of a file must not turn that file into two independent groups.
    group = stretches["group"].where(named).groupby(stretches["file"]).transform("first")
    if named.any() and group.isna().any():
        notes.append(
            f"Each is its own group, having none: {listed(stretches['file'][group.isna()].unique())}."
        )
    stretches["group"] = stretches["group"].where(named, group.fillna(stretches["file"]))
    stretches["minutes"] = (
        np.minimum(stretches["offset_s"], stretches["duration_s"]) - stretches["onset_s"]
    ) / 60
    calls = calls.assign(snr_db=calls.get("snr_db", np.nan), call=np.arange(len(calls)))
    placed = _place(calls, stretches)
    measures = calls[[]] if measures is None else measures
    measures = measures.iloc[placed.pop("call")].reset_index(drop=True)
    if outside := calls["file"].isin(stretches["file"]).sum() - len(placed):
        notes.append(
            f"Calls that start outside every time range of their recording are left out ({outside})."
        )
    heard_s = (placed["offset_s"] - placed["onset_s"]).to_numpy()
    if (
        len(placed) == len(stretches)
        and (heard_s > WHOLE_CLIP_SHARE * stretches["duration_s"].to_numpy()).all()
    ):
        stretches["minutes"] = np.nan
        notes.append("Each recording is one call cut out, which says nothing about call rates.")
    elif (untimed := stretches["minutes"].isna()).all():
        notes.append(
            "There are no call rates: they need a recordings.csv beside the calls, "
            "with the columns file and duration_s."
        )
    elif untimed.any():
        notes.append(f"No duration, so no call rate: {listed(stretches['file'][untimed].unique())}.")
    if patterns is not None:  # there can be millions
        patterns = _place(patterns[patterns["type"] != ""].astype({"type": "category"}), stretches)
        del patterns["file"]
    grouped = bool(named.any())
    return Observations(
        stretches, placed, patterns, list(rules), gap_s, grouped, notes, measures, list(call_rules)
    )
