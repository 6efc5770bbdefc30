"""The test of Kohlsdorf et al.'s Table 1. It finds differences that are not there (lesson 8)."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from dolphinlab.comparison.observations import Observations, tally
from dolphinlab.comparison.permutation import ALPHA
from dolphinlab.comparison.sequences import split_at_silences

REPEATS = 10
LEAST_COUNT = 0.5  # an expected count of zero would make any sighting infinite


def chi_square(reference: np.ndarray, observed: np.ndarray) -> float:
    """The p-value for `observed` counts, if the shares in `reference` were the true distribution."""
    seen = reference + observed > 0
    if seen.sum() < 2 or not (reference.any() and observed.any()):
        return np.nan
    smoothed = np.maximum(reference[seen], LEAST_COUNT)
    expected = observed.sum() * smoothed / smoothed.sum()
    statistic = ((observed[seen] - expected) ** 2 / expected).sum()
    degrees = seen.sum() - 1
    return float(chdtrc(degrees, statistic))


def histograms(study: Observations, gap_s: float = 1.0) -> pd.DataFrame:
    """For each sequence, indexed by context and file: its count of each pattern, and the rules it matches.

    A study without patterns uses its typed calls. `gap_s` serves where the study has no rules.
    """
    sounds = study.calls[study.calls["type"] != ""] if study.patterns is None else study.patterns
    sequences, stretch = split_at_silences(
        sounds.assign(file=sounds["stretch"]), study.gap_s if study.rules else gap_s
    )
    owner = np.repeat(np.arange(len(stretch)), sequences.lengths)
    counts = tally(owner, pd.Series(np.array(sequences.names)[sequences.codes]), len(stretch))
    if study.rules:
        counts = pd.concat([counts, study.rule_matches().reset_index(drop=True).astype(int)], axis=1)
    return counts.set_axis(pd.MultiIndex.from_frame(study.stretches.loc[stretch, ["context", "file"]]))


def split_half(counts: np.ndarray, rng: np.random.Generator) -> float:
    """The mean p-value between random halves of the rows, both ways round."""
    p_values = []
    for _ in range(REPEATS if len(counts) > 1 else 0):
        order, size = rng.permutation(len(counts)), len(counts) // 2
        one, other = counts[order[:size]].sum(0), counts[order[size : 2 * size]].sum(0)
        p_values += [chi_square(one, other), chi_square(other, one)]
    return float(pd.Series(p_values, dtype=float).mean())


def with_colours(table: pd.DataFrame) -> pd.DataFrame:
    """Add Bonferroni's correction for the tests between contexts, and the paper's colour for each cell."""
    adjusted = (table["p_value"] * (table["reference"] != table["tested"]).sum()).clip(upper=1)
    colour = np.select(
        [adjusted <= ALPHA, table["p_value"] <= ALPHA, adjusted.notna()], ["green", "yellow", "blue"], ""
    )
    return table.assign(p_bonferroni=adjusted, colour=colour)


def paper_table(
    counts: pd.DataFrame, rng: np.random.Generator, *, halves: str = "recordings"
) -> pd.DataFrame:
    """Table 1 from `histograms`, a row for each cell. The diagonal halves "recordings" or "sequences"."""
    rows = counts.groupby(level=["context", "file"]).sum() if halves == "recordings" else counts
    by_context = {context: part.to_numpy() for context, part in rows.groupby(level="context")}
    cells = [
        (a, b, split_half(one, rng) if a == b else chi_square(one.sum(0), other.sum(0)))
        for (a, one), (b, other) in product(by_context.items(), repeat=2)
    ]
    return with_colours(pd.DataFrame(cells, columns=["reference", "tested", "p_value"]))
