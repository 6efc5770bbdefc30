"""Studies that need no audio: simulated counts of calls, and the public sets that hold only labels."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from dolphinlab.comparison.chi_square import chi_square
from dolphinlab.comparison.measures import Contrasts, unit_means
from dolphinlab.comparison.permutation import ALPHA, Contrast, shares
from dolphinlab.datasets.public import public_set
from dolphinlab.files.tables import read_table

WDP_RATE_HZ = 48_000  # assumed: the set gives times in samples, and no rate


def measure_differs(
    values: np.ndarray,
    unit: np.ndarray,
    code: np.ndarray,
    in_a: np.ndarray,
    groups: np.ndarray | None,
    rng: np.random.Generator,
) -> bool:
    """The test of measures.csv on arrays, for counting its alarms. `code` is each call's type."""
    means = unit_means(values, unit, code, units=len(in_a), types=code.max() + 1)
    enough = means.enough(in_a, measures=values.shape[1])
    contrasts = Contrasts(means.values[:, enough], means.weights[:, enough], in_a, groups)
    return contrasts.test(rng, permutations=199).p_value <= ALPHA


class Design(NamedTuple):
    """Counts of each type, as `[unit, type]`, with each unit's context and group."""

    counts: np.ndarray
    in_a: np.ndarray
    groups: np.ndarray

    def contrast(self) -> Contrast:
        return Contrast(*shares(self.counts), self.in_a, self.groups)

    def rejections(self, rng: np.random.Generator, permutations: int = 199) -> tuple[bool, bool]:
        """Whether the paper's test, and whether the permutation test, reports a difference."""
        paper = chi_square(self.counts[self.in_a].sum(0), self.counts[~self.in_a].sum(0))
        return paper <= ALPHA, self.contrast().test(rng, permutations).p_value <= ALPHA

    def measures(self, rng: np.random.Generator, shift_hz: float = 0) -> pd.DataFrame:
        """`unit`, `code` and six measures of each call. The frequencies of b are raised by `shift_hz`.

        A type has its pitch, and a group its own version of each type. Units and calls vary around these.
        """
        units, types = map(int, self.counts.shape)
        unit, code = np.indices((units, types)).reshape(2, -1).repeat(self.counts.ravel(), axis=1)
        group, size = self.groups[unit], len(unit)
        voices_hz = rng.normal(0, 700, (units, 1)) + rng.normal(0, 400, (units, types))
        pitch_hz = rng.uniform(7_000, 13_000, size=types)[code] + voices_hz[group, code]
        pitch_hz += (
            rng.normal(0, 300, size=units)[unit] + rng.normal(0, 700, size) + shift_hz * ~self.in_a[unit]
        )
        sweep_hz, pace = rng.gamma(4, 500, size), rng.lognormal(0, 0.2, size=units)[group]
        columns = {
            "low_hz": pitch_hz - sweep_hz,
            "high_hz": pitch_hz + sweep_hz,
            "start_hz": np.where(code % 3, pitch_hz + sweep_hz * rng.uniform(-1, 1, size), np.nan),
            "duration_s": pace * rng.lognormal(-1, 0.5, size),
            "inflections": rng.poisson(pace),
            "steps": rng.poisson(0.05, size),
        }
        return pd.DataFrame({"unit": unit, "code": code, **columns})

    def measure_differs(self, rng: np.random.Generator, shift_hz: float = 0) -> bool:
        """Whether any row of measures.csv would be significant."""
        calls = self.measures(rng, shift_hz).to_numpy()
        unit, code = calls[:, :2].T.astype(int)
        return measure_differs(calls[:, 2:], unit, code, self.in_a, self.groups, rng)

    def tables(self, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Calls and metadata for `compare`: a recording for each unit, with a call each second."""
        files = np.array([f"unit{number:03}.wav" for number in range(len(self.counts))])
        types = [rng.permutation(np.repeat(np.arange(len(row)), row)) for row in self.counts]
        onset_s = np.concatenate([np.arange(len(row), dtype=float) for row in types])
        calls = pd.DataFrame(
            {"file": files.repeat(self.counts.sum(1)), "onset_s": onset_s, "offset_s": onset_s + 0.5}
        )
        metadata = {"file": files, "context": np.where(self.in_a, "a", "b"), "group": self.groups.astype(str)}
        return calls.assign(type=[f"t{code:02}" for code in np.concatenate(types)]), pd.DataFrame(metadata)

    def measured_tables(
        self, rng: np.random.Generator, shift_hz: float = 0
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """As `tables`, with the `measures` of each call."""
        calls, metadata = self.tables(rng)
        by_type = calls.sort_values(["file", "type"], key=lambda names: names.str.zfill(20)).index
        return calls.join(self.measures(rng, shift_hz).iloc[:, 2:].set_axis(by_type)), metadata


def simulate_design(
    rng: np.random.Generator,
    only_a: int = 8,
    only_b: int = 8,
    both: int = 0,
    *,
    effect: float = 0,
    variation: float = 0.1,
    calls: tuple[int, int] = (50, 50),
    types: int = 10,
) -> Design:
    """Groups heard in only one context, or in both, with about `calls` calls in a and in b.

    `effect` (up to 0.7) is the true distance between the two mixes. `variation` is the correlation between
    two calls of one unit: at 0, calls are independent. A group keeps its own taste from context to context.
    """
    mix_a = 1 / np.arange(1, types + 1) / (1 / np.arange(1, types + 1)).sum()
    rare = (np.arange(types) >= types - 2) / 2
    mix_b = mix_a + (rare - mix_a) * effect / (np.abs(rare - mix_a).sum() / 2)
    groups = np.r_[np.arange(only_a + only_b + both), only_a + only_b + np.arange(both)]
    in_a = np.repeat([True, False, True, False], [only_a, only_b, both, both])
    mixes = np.where(in_a[:, None], mix_a, mix_b)
    if variation:
        # A Dirichlet draw is a row of gammas, normalised. Gammas add up, so two units can share a part.
        shape = mixes * (1 / variation - 1)
        shared = np.minimum(mix_a, mix_b) * (1 / variation - 1) / 2
        draws = rng.gamma(shared, size=(groups.max() + 1, types))[groups] + rng.gamma(shape - shared) + 1e-300
        mixes = draws / draws.sum(1, keepdims=True)
    sizes = 1 + rng.poisson(np.where(in_a, *calls) * rng.lognormal(-0.32, 0.8, len(groups)))
    return Design(rng.multinomial(sizes, mixes), in_a, groups)


def as_rule(planted: str) -> str:
    """A line of the simulator's grammar, spelt as in rules.csv."""
    steps = (f"({'|'.join(sorted(step.split('|')))})" if "|" in step else step for step in planted.split())
    return " ".join(steps).replace("*", ".*")


def wdp_2011() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Calls and metadata of `wdp-2011`. A recording with several behaviour codes has no context."""
    table = read_table(public_set("wdp-2011") / "sequences.csv").rename(columns={"filename": "file"})
    times_s = table[["start", "stop"]].astype(float) / WDP_RATE_HZ
    calls = table[["file"]].assign(onset_s=times_s["start"], offset_s=times_s["stop"], type=table["cluster"])
    context = table["behavior"].mask(table["behavior"].str.contains(" "), "")
    return calls, table[["file"]].assign(context=context).drop_duplicates()


def dolphinfree(group: str = "day") -> tuple[pd.DataFrame, pd.DataFrame]:
    """Calls and metadata of `dolphinfree`, grouped by "day" or by "sequence". A recording is one minute."""
    table = read_table(public_set("dolphinfree") / "contours_with_category.csv")
    start_time = pd.to_datetime(table["file"], format="%Y-%m-%d_%H:%M")
    onset_s = (pd.to_datetime(table["start_dt"], format="ISO8601") - start_time).dt.total_seconds()
    times_s = {"onset_s": onset_s, "offset_s": onset_s + table["duration"].astype(float)}
    calls = table[["file"]].assign(**times_s, type=table["category"].replace("0", ""), id=table.iloc[:, 0])
    groups = {"day": table["sequence"].str[:10], "sequence": table["sequence"]}[group]
    facts = {"start_time": start_time.map(pd.Timestamp.isoformat), "beacon": table["activation_state"]}
    metadata = table[["file"]].assign(context=table["behaviour"], group=groups, **facts)
    return calls, metadata.drop_duplicates(["file", "context"])
