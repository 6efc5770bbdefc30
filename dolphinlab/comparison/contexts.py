"""Every pair of contexts in a study: do they differ, by how much, and in what?"""

from collections.abc import Iterable
from functools import partial
from itertools import chain, combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from dolphinlab.comparison.caveats import caveats
from dolphinlab.comparison.measures import Contrasts, unit_means
from dolphinlab.comparison.observations import MAX_NAMES, Observations, tally
from dolphinlab.comparison.pairs import Tested, run_test
from dolphinlab.comparison.permutation import ALPHA, PERMUTATIONS, Contrast, Test, holm, shares
from dolphinlab.errors import InputError
from dolphinlab.threads import in_threads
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
_MEASURES = [
    "context_a", "context_b", "measure", "type", "difference", "p_value", "p_adjusted",
    "difference_low", "difference_high", "mean_a", "mean_b", "groups_a", "groups_b", "calls_a", "calls_b",
]  # fmt: skip


class Comparison(NamedTuple):
    """The tables that `compare` writes, each under its field's name, and what a reader should know."""

    comparisons: pd.DataFrame
    drivers: pd.DataFrame
    contexts: pd.DataFrame
    types: pd.DataFrame
    transitions: pd.DataFrame
    units: pd.DataFrame
    measures: pd.DataFrame
    notes: list[str]


class _Profile(NamedTuple):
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


def _profiles(study: Observations, units: pd.DataFrame, unit: pd.Series) -> dict[str, _Profile]:
    def mix(sounds: pd.DataFrame, names: pd.Series) -> _Profile:
        counts = tally(sounds["stretch"].map(unit).to_numpy(int), names, len(units))
        return _Profile(list(counts), *shares(counts.to_numpy(int)))

    def matched(found: pd.DataFrame) -> _Profile:
        owner = found.index.map(unit).to_numpy(int)
        counts = found.groupby(owner).sum().reindex(units.index, fill_value=0).to_numpy(int)
        return _Profile(list(found), *shares(counts, np.bincount(owner, minlength=len(units))))

    typed, steps = study.calls[study.calls["type"] != ""], study.transitions()
    rates = units[["calls_per_min", "minutes"]].fillna(0).to_numpy(float)
    profiles = {
        "type": mix(typed, typed["type"]),
        "rate": _Profile(["calls_per_min"], rates[:, :1], rates[:, 1]),
        "transition": mix(steps, steps["first"] + " > " + steps["then"]),
    }
    if study.patterns is not None:
        profiles["pattern"] = mix(study.patterns, study.patterns["type"])
    if study.rules:
        profiles["rule"] = matched(study.rule_matches())
    if study.call_rules:
        profiles["call_rule"] = matched(study.rule_matches("calls"))
    return profiles


def _compare_measures(
    pair: Observations, units: pd.DataFrame, unit: pd.Series, a: str, *, seed: int, permutations: int
) -> tuple[Test | None, pd.DataFrame]:
    """The test whether any measure differs, and a row for each measure, over all calls and in each type."""
    calls, names = pair.calls, pair.measures.columns
    common = calls["type"].value_counts().drop("", errors="ignore").sort_index()
    types = common.sort_values(ascending=False, kind="stable").index[:MAX_NAMES]
    means = unit_means(
        pair.measures.loc[calls.index].to_numpy(float),
        calls["stretch"].map(unit).to_numpy(int),
        types.get_indexer(calls["type"]),
        units=len(units),
        types=len(types),
    )
    table = pd.MultiIndex.from_product([["", *types], names], names=["type", "measure"]).to_frame(index=False)
    in_a = (units["context"] == a).to_numpy()
    for side, own in (("a", means.calls[in_a]), ("b", means.calls[~in_a])):
        table[f"groups_{side}"], table[f"calls_{side}"] = (own > 0).sum(0), own.sum(0).astype(int)
    if not (enough := means.enough(in_a, len(names))).any():
        return None, pd.DataFrame(columns=_MEASURES)
    values, weights = means.values[:, enough], means.weights[:, enough]
    tested = run_test(values, weights, units, a, seed=seed, permutations=permutations, kind=Contrasts)
    assert isinstance(tested.contrast, Contrasts)
    mean_a, mean_b, margin = tested.contrast.estimates()
    difference, test = mean_a - mean_b, tested.test
    table = table[enough].assign(
        difference=difference, difference_low=difference - margin, difference_high=difference + margin,
        mean_a=mean_a, mean_b=mean_b, p_value=test.p_columns, p_adjusted=test.p_columns_adjusted,
    )  # fmt: skip
    return test, table.dropna(subset="difference")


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
) -> tuple[dict[str, Any], list[pd.DataFrame], pd.DataFrame]:
    """The pair's row of `comparisons`, its drivers and its measures. No other context has any say."""
    pair = study.renamed({a: a, b: b})
    units, unit = _units(pair)
    row: dict[str, Any] = {"context_a": a, "context_b": b}
    drivers = []
    for kind, (names, values, weights) in _profiles(pair, units, unit).items():
        tested = run_test(values, weights, units, a, seed=seed, permutations=permutations)
        if kind == "type":
            row |= _main_result(tested)
        else:
            row |= {f"{kind}_p_value": tested.test.p_value, f"{kind}_p_adjusted": np.nan}
        if kind == "rate":
            row |= _rates(tested.contrast)
        elif tested.contrast.possible:
            drivers.append(_drivers([a, b, kind], names, tested.contrast, tested.test, pairs))
    test, measures = _compare_measures(pair, units, unit, a, seed=seed, permutations=permutations)
    row |= {"measure_p_value": test.p_value if test else np.nan, "measure_p_adjusted": np.nan}
    if test and np.isnan(row["p_smallest"]):  # calls without types can also be from too few groups
        row["p_smallest"] = test.p_smallest
    measures = measures.assign(
        context_a=a, context_b=b, p_adjusted=(measures["p_adjusted"] * pairs).clip(upper=1)
    )
    return row, drivers, measures[_MEASURES]


def _stacked(tables: Iterable[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    filled = [table for table in tables if len(table)]
    return pd.concat(filled, ignore_index=True) if filled else pd.DataFrame(columns=columns)


def compare_contexts(
    study: Observations, *, rng: np.random.Generator, permutations: int = PERMUTATIONS
) -> Comparison:
    """Test each pair of contexts on the mix of call types; then on rates, measures, order and patterns."""
    contexts = study.contexts
    if not 2 <= len(contexts) <= MAX_CONTEXTS:
        raise InputError(
            f"A comparison needs 2 to {MAX_CONTEXTS} contexts, and the recordings have {len(contexts)}"
            + (f": {listed(contexts)}." if contexts else ".")
        )
    pairs, seed = list(combinations(contexts, 2)), int(rng.integers(2**32))
    compare_pair = partial(_compare_pair, study, pairs=len(pairs), seed=seed, permutations=permutations)
    rows, drivers, measures = zip(*in_threads(lambda pair: compare_pair(*pair), pairs))
    comparisons = pd.DataFrame(list(rows))
    for column in comparisons.filter(like="p_value"):
        comparisons[column.replace("value", "adjusted")] = holm(comparisons[column].to_numpy())
    found = _stacked(chain(*drivers), _DRIVERS)
    units, unit = _units(study)
    means = study.measures.loc[study.calls.index].groupby(study.calls["stretch"].map(unit)).mean()
    units = units.join(means.add_prefix("mean_"))
    notes = [*study.notes, *caveats(study, units, comparisons, seed)]
    units = units.sort_values(["context", "group"], ignore_index=True)
    return Comparison(
        comparisons, found, *_describe(study, units), units, _stacked(measures, _MEASURES), notes
    )
