"""What a reader must know before trusting a comparison: too little data, and other explanations."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dolphinlab.comparison.observations import Observations
from dolphinlab.comparison.pairs import run_test
from dolphinlab.comparison.permutation import ALPHA, holm
from dolphinlab.wording import listed

# A difference between contexts is mentioned if it is large, or if it is noticeable and systematic.
NOTICEABLE_DB, LARGE_DB = 3, 6  # in the signal-to-noise ratio, which changes what is detected
NOTICEABLE_SHARE, LARGE_SHARE = 0.1, 0.5  # of the recordings, whose sample rates or groups differ
PERMUTATIONS = 999


def _too_few(study: Observations, comparisons: pd.DataFrame, pairs: pd.Series) -> Iterator[str]:
    untested = comparisons["p_value"].isna()
    if (study.calls["type"] == "").all():
        yield "The mix of call types was not tested in any pair, because there are no typed calls."
    elif untested.any():
        yield f"A context has no typed calls, so the mix is not tested in {listed(pairs[untested])}."
    best = holm(comparisons["p_smallest"].to_numpy())
    if (hopeless := best > ALPHA).any():
        which = "any result" if (hopeless | untested).all() else listed(pairs[hopeless])
        yield (
            f"There are too few {'groups' if study.grouped else 'recordings'} for {which} to be significant: "
            f"whatever the calls, p_adjusted cannot fall below {best[hopeless].min():.2g} there. "
            "A large p-value is then no sign that the contexts are alike."
        )


def _gap(values: np.ndarray, rows: pd.DataFrame, a: str, seed: int) -> tuple[np.ndarray, bool]:
    """The difference between two contexts' rows, and whether it is as systematic as the data can show."""
    tested = run_test(values, np.ones(len(rows)), rows, a, seed=seed, permutations=PERMUTATIONS)
    return tested.contrast.difference, tested.test.p_value <= max(ALPHA, tested.test.p_smallest)


def caveats(study: Observations, units: pd.DataFrame, comparisons: pd.DataFrame, seed: int) -> list[str]:
    pairs = comparisons["context_a"] + " / " + comparisons["context_b"]
    stretches = study.stretches.sort_values(["file", "onset_s"])
    keys = [stretches["context"], stretches["group"]]
    rates = (
        pd.get_dummies(stretches["sample_rate_hz"])
        .groupby(keys, sort=False)
        .mean()
        .loc[lambda shares: shares.sum(axis=1) > 0]
    )
    recorders, loudness, strangers = [], [], []
    for pair, a, b in zip(pairs, comparisons["context_a"], comparisons["context_b"]):
        ours = rates[rates.index.isin([a, b], level="context")]
        difference, systematic = _gap(ours.to_numpy(float), ours.index.to_frame(), a, seed)
        distance = np.abs(difference).sum() / 2
        if distance >= (NOTICEABLE_SHARE if systematic else LARGE_SHARE):
            recorders.append(f"{pair} (more {rates.columns[difference.argmax()]:g} Hz in {a})")
        ours = units[units["context"].isin([a, b])].dropna(subset="snr_db")
        (gap_db,), systematic = _gap(ours[["snr_db"]].to_numpy(float), ours, a, seed)
        if abs(gap_db) >= (NOTICEABLE_DB if systematic else LARGE_DB):
            loudness.append(f"{pair} ({gap_db:+.0f} dB in {a})")
        ours = stretches[stretches["context"].isin([a, b])]
        in_one_context = ours.groupby("group")["context"].transform("nunique") == 1
        if study.grouped and in_one_context.mean() > LARGE_SHARE:
            strangers.append(pair)
    notes = list(_too_few(study, comparisons, pairs))
    if untyped := int(units["untyped"].sum()):
        notes.append(
            f"Untyped calls ({untyped} of {units['calls'].sum()}, {untyped / units['calls'].sum():.0%}) "
            "count in call rates, but not in the mix of types."
        )
    for found, confound, cause in (
        (recorders, "sample rate", "A difference may be the recorder's."),
        (
            loudness,
            "signal-to-noise ratio",
            "A difference may be due to distance or noise.",
        ),
        (
            strangers,
            "group",
            "Few groups were heard in both, so a difference may be the individuals'.",
        ),
    ):
        if found:
            notes.append(f"Context goes together with {confound} in {listed(found)}. {cause}")
    return notes
