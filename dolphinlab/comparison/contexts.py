"""Every pair of contexts in a study: do they differ, by how much, and in what?"""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from dolphinlab.comparison.caveats import caveats
from dolphinlab.comparison.observations import Observations, tally
from dolphinlab.comparison.pairs import Tested, run_test
from dolphinlab.comparison.permutation import ALPHA, PERMUTATIONS, Contrast, Test, holm, shares
from dolphinlab.errors import InputError
from dolphinlab.wording import listed

MAX_CONTEXTS = 30  # with more pairs, no sampled p-value could survive the correction
_DRIVERS = [
    "context_a",
    "context_b",
    "kind",
    "name",
    "share_a",
    "share_b",
    "difference",
    "difference_low",
    "difference_high",
    "p_value",
    "p_adjusted",
]


class Comparison(NamedTuple):
    """The tables that `compare` writes, each under its field's name, and what a reader should know."""

    comparisons: pd.DataFrame
    drivers: pd.DataFrame
    contexts: pd.DataFrame
    types: pd.DataFrame
    transitions: pd.DataFrame
    units: pd.DataFrame
    notes: list[str]


class _Measure(NamedTuple):
    names: list[str]
    values: np.ndarray  # [unit, name]
    weights: np.ndarray


def _units(study: Observations) -> tuple[pd.DataFrame, pd.Series]:
    """A row for each group in each context, in the order of their recordings, and each stretch's row."""
    calls = study.calls.assign(untyped=study.calls["type"] == "").groupby("stretch")
    counted = calls.agg(calls=("type", "size"), untyped=("untyped", "sum"))
    stretches = study.stretches.join(counted.reindex(study.stretches.index, fill_value=0))
    stretches["timed_calls"] = stretches["calls"] * stretches["minutes"].notna()
    grouped = stretches.sort_values(["file", "onset_s"]).groupby(["context", "group"], sort=False)
    units, unit = grouped[["calls", "untyped", "timed_calls"]].sum().reset_index(), grouped.ngroup()
    units["minutes"] = grouped["minutes"].sum(min_count=1).to_numpy()
    units["calls_per_min"] = units.pop("timed_calls") / units["minutes"]
    snr_db = study.calls["snr_db"].astype(float).replace([np.inf, -np.inf], np.nan)
    units["snr_db"] = snr_db.groupby(study.calls["stretch"].map(unit)).median()
    return units, unit


def _measures(study: Observations, units: pd.DataFrame, unit: pd.Series) -> dict[str, _Measure]:
    def mix(sounds: pd.DataFrame, names: pd.Series) -> _Measure:
        counts = tally(sounds["stretch"].map(unit).to_numpy(int), names, len(units))
        return _Measure(list(counts), *shares(counts.to_numpy(int)))

    typed, steps = study.calls[study.calls["type"] != ""], study.transitions()
    rates = units[["calls_per_min", "minutes"]].fillna(0).to_numpy(float)
    measures = {
        "type": mix(typed, typed["type"]),
        "rate": _Measure(["calls_per_min"], rates[:, :1], rates[:, 1]),
        "transition": mix(steps, steps["first"] + " > " + steps["then"]),
    }
    if study.patterns is not None:
        measures["pattern"] = mix(study.patterns, study.patterns["type"])
    if study.rules:
        found = study.rule_matches()
        owner = found.index.map(unit).to_numpy(int)
        counts = found.groupby(owner).sum().reindex(units.index, fill_value=0).to_numpy(int)
        measures["rule"] = _Measure(study.rules, *shares(counts, np.bincount(owner, minlength=len(units))))
    return measures


def _main_result(tested: Tested) -> dict[str, Any]:
    contrast, test = tested.contrast, tested.test
    effect, low, high = tested.effect()
    return {
        "effect": effect, "p_value": test.p_value, "p_adjusted": np.nan,
        "effect_low": low, "effect_high": high,
        "distance": contrast.distance, "groups_a": contrast.units[0], "groups_b": contrast.units[1],
        "groups_in_both": contrast.spanning, "permutations": test.permutations, "exact": test.exact,
        "p_smallest": test.p_smallest,
    }  # fmt: skip


def _rates(contrast: Contrast) -> dict[str, float]:
    difference, margin = contrast.difference[0], contrast.margins()[0]
    return {
        "rate_difference": difference,
        "rate_difference_low": difference - margin,
        "rate_difference_high": difference + margin,
    }


def _drivers(labels: list[str], names: list[str], contrast: Contrast, test: Test, pairs: int) -> pd.DataFrame:
    difference, margin = contrast.difference, contrast.margins()
    interval = (difference - margin).clip(min=-1), (difference + margin).clip(max=1)
    p_values = test.p_columns, (test.p_columns_adjusted * pairs).clip(max=1)
    columns = [*labels, names, contrast.mean_a, contrast.mean_b, difference, *interval, *p_values]
    table = pd.DataFrame(dict(zip(_DRIVERS, columns)))
    return table[contrast.mean_a + contrast.mean_b > 0].sort_values(
        "difference", key=abs, ascending=False, kind="stable"
    )


def _rate_interval(units: pd.DataFrame) -> tuple[float, float, float]:
    """Calls over minutes, with a 95% interval from the spread between groups, and at least Poisson's."""
    timed = units.dropna(subset="calls_per_min")
    calls, minutes = (timed["calls_per_min"] * timed["minutes"]).to_numpy(), timed["minutes"].to_numpy()
    rate = calls.sum() / minutes.sum() if len(timed) else np.nan
    if len(timed) < 2 or not rate:
        return rate, np.nan, np.nan
    residuals, leverage = calls - rate * minutes, minutes / minutes.sum()
    error = np.sqrt((residuals**2 / (1 - leverage)).sum())
    between_groups = stdtrit(len(timed) - 1, 1 - ALPHA / 2) * error
    poisson = ndtri(1 - ALPHA / 2) * np.sqrt(calls.sum())
    margin = max(between_groups, poisson)
    factor = np.exp(margin / calls.sum())
    return rate, rate / factor, rate * factor


def _describe(study: Observations, units: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Plain totals for each context: of calls, of each type, and of each transition."""
    grouped, context = units.groupby("context"), study.stretches["context"]
    contexts = grouped.agg(groups=("group", "size"), calls=("calls", "sum"))
    contexts.insert(0, "recordings", study.stretches.groupby("context")["file"].nunique())
    contexts["untyped_share"] = grouped["untyped"].sum() / contexts["calls"]
    contexts["minutes"] = grouped["minutes"].sum(min_count=1)
    contexts[["calls_per_min", "calls_per_min_low", "calls_per_min_high"]] = [
        _rate_interval(rows) for _, rows in grouped
    ]

    typed = study.calls[study.calls["type"] != ""]
    typed = typed.assign(
        context=typed["stretch"].map(context), timed=typed["stretch"].map(study.stretches["minutes"]).notna()
    )
    types = typed.groupby(["context", "type"], as_index=False).agg(
        calls=("timed", "size"), timed=("timed", "sum")
    )
    types["share"] = types["calls"] / types.groupby("context")["calls"].transform("sum")
    types["calls_per_min"] = types.pop("timed") / types["context"].map(contexts["minutes"]).astype(float)

    steps = study.transitions()
    following = steps.assign(context=steps["stretch"].map(context)).groupby(
        ["context", "first", "then"], as_index=False
    )
    transitions = following.agg(count=("gap_s", "size"), median_gap_s=("gap_s", "median"))
    after_first = transitions.groupby(["context", "first"])["count"].transform("sum")
    transitions["probability"] = transitions["count"] / after_first
    return contexts.reset_index(), types, transitions


def _compare_pair(
    study: Observations, a: str, b: str, *, pairs: int, seed: int, permutations: int
) -> tuple[dict[str, Any], list[pd.DataFrame]]:
    """The pair's row of `comparisons`, and its drivers. Other contexts do not even decide what is rare."""
    pair = study.renamed({a: a, b: b})
    units, unit = _units(pair)
    row: dict[str, Any] = {"context_a": a, "context_b": b}
    drivers = []
    for kind, (names, values, weights) in _measures(pair, units, unit).items():
        tested = run_test(values, weights, units, a, seed=seed, permutations=permutations)
        if kind == "type":
            row |= _main_result(tested)
        else:
            row |= {f"{kind}_p_value": tested.test.p_value, f"{kind}_p_adjusted": np.nan}
        if kind == "rate":
            row |= _rates(tested.contrast)
        elif tested.contrast.possible:
            drivers.append(_drivers([a, b, kind], names, tested.contrast, tested.test, pairs))
    return row, drivers


def compare_contexts(
    study: Observations, *, rng: np.random.Generator, permutations: int = PERMUTATIONS
) -> Comparison:
    """Test each pair of contexts on the mix of call types; then on rates, transitions, patterns and rules."""
    contexts = study.contexts
    if not 2 <= len(contexts) <= MAX_CONTEXTS:
        raise InputError(
            f"A comparison needs 2 to {MAX_CONTEXTS} contexts, and the recordings have {len(contexts)}"
            + (f": {listed(contexts)}." if contexts else ".")
        )
    pairs, seed = list(combinations(contexts, 2)), int(rng.integers(2**32))
    rows, drivers = [], []
    for a, b in pairs:
        row, own = _compare_pair(study, a, b, pairs=len(pairs), seed=seed, permutations=permutations)
        rows.append(row)
        drivers += own
    comparisons = pd.DataFrame(rows)
    for column in comparisons.filter(like="p_value"):
        comparisons[column.replace("value", "adjusted")] = holm(comparisons[column].to_numpy())
    found = pd.concat(drivers, ignore_index=True) if drivers else pd.DataFrame(columns=_DRIVERS)
    units, _ = _units(study)
    notes = [*study.notes, *caveats(study, units, comparisons, seed)]
    units = units.sort_values(["context", "group"], ignore_index=True)
    return Comparison(comparisons, found, *_describe(study, units), units, notes)
