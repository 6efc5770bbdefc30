"""`dolphinlab compare`: statistics between behavioural contexts."""

import hashlib
import logging
import os
from contextlib import AbstractContextManager
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from dolphinlab.arguments import checked
from dolphinlab.comparison.contexts import Comparison, compare_contexts
from dolphinlab.comparison.observations import MAX_NAMES, Observations
from dolphinlab.comparison.permutation import ALPHA, HALF_WEIGHT
from dolphinlab.errors import InputError
from dolphinlab.files.atomic import write_text
from dolphinlab.files.claims import CORRECTIONS, RUN, Claim, claim, damaged_run, read_run
from dolphinlab.files.comparison_inputs import folder_of, read_observations
from dolphinlab.files.metadata import Table
from dolphinlab.files.tables import read_table, write_table
from dolphinlab.notes import as_lines

TABLES = [name for name in Comparison._fields if name != "notes"]
OUTPUTS = [*(f"{name}.csv" for name in TABLES), "notes.txt", "methods.txt", "report.html"]
_TEXT = ["context", "context_a", "context_b", "group", "kind", "name", "type", "first", "then"]
log = logging.getLogger("dolphinlab")


def _origin(calls: Table) -> str:
    """How the calls were found, if dolphinlab found them."""
    folder = folder_of(calls)
    if folder is None or not (folder / RUN).is_file() or "scales" not in (run := read_run(folder)):
        return ""
    if not isinstance(run["scales"], dict):
        raise damaged_run(folder)
    settings = run["scales"] | {name: run[name] for name in ("channel", "clips", "seed") if name in run}
    listing = ", ".join(f"{name} {value}" for name, value in settings.items())
    corrected = ", and were then corrected in review" if (folder / CORRECTIONS).exists() else ""
    return f"Calls and types came from dolphinlab {run.get('command')} ({listing}){corrected}. "


def methods(study: Observations, result: Comparison, seed: int) -> str:
    """A paragraph for a manuscript, with this run's settings."""
    pairs, contexts, untyped = result.comparisons, result.contexts, result.units["untyped"].sum()
    unit = "group" if study.grouped else "recording"
    types, sampled = result.types["type"].nunique(), pairs["permutations"][~pairs["exact"]].max()
    others = [
        column.split("_")[0] + "s" for column in pairs.filter(like="_p_value").dropna(axis=1, how="all")
    ]
    sentences = [
        f"We compared {len(contexts)} contexts with dolphinlab {version('dolphinlab')} (seed {seed}), using "
        f"{contexts['calls'].sum()} calls of {types} types in {study.stretches['file'].nunique()} recordings"
        + (f" of {study.stretches['group'].nunique()} groups." if study.grouped else "."),
        f"The {unit} was the independent unit.",
        pairs["p_value"].isna().all() and "For lack of typed calls, the test that follows could not be made.",
        untyped and f"Untyped calls ({untyped}) were left out of the mix of types.",
        types > MAX_NAMES and f"All but the {MAX_NAMES} commonest types were pooled.",
        f"For each {unit} and context we took each type's share of the n typed calls, with weight "
        f"n/(n + {HALF_WEIGHT}). The statistic was the sum of squared differences in mean share over the sum "
        "of their variances, with each type scaled by 1/(its overall share + 1/number of types). "
        f"We permuted context labels over whole {unit}s.",
        pairs["groups_in_both"].any()
        and f"A {unit} that spanned both contexts was compared with itself, and had its two labels swapped.",
        pairs["exact"].any()
        and f"We enumerated all labellings for {pairs['exact'].sum()} of {len(pairs)} pairs.",
        sampled > 0 and f"Sampled p-values rest on {sampled - 1} random labellings and the observed one.",
        f"P-values were corrected for the number of pairs by Holm's method, at the {ALPHA:.0%} level. "
        "The effect size is the total variation distance between the mixes of types, corrected for sampling "
        f"noise with a wild bootstrap over {unit}s, and given with an approximate 95% interval.",
        others
        and f"Secondary tests of the same form, each corrected on its own, covered {', '.join(others)}.",
        "rates" in others and "Rates are all calls over all minutes, silent recordings included.",
        "rules" in others
        and f"The {len(study.rules)} rules were matched in sequences of patterns, which were split at "
        f"silences of over {study.gap_s:g} s.",
        "P-values of single types were corrected by max-T within a pair, and by Bonferroni across pairs.",
    ]
    return " ".join(str(sentence) for sentence in sentences if sentence)


def read_comparison(folder: Path) -> Comparison:
    """The tables and notes that `compare` wrote."""
    tables = [read_table(folder / f"{name}.csv") for name in TABLES]
    for table in tables:
        for column in table.columns.difference(_TEXT):
            table[column] = table[column] == "True" if column == "exact" else pd.to_numeric(table[column])
    notes = (folder / "notes.txt").read_text(encoding="utf-8").splitlines()
    return Comparison._make([*(table.reset_index(drop=True) for table in tables), notes])


def _claim(
    folder: Path, study: Observations, sources: list[Table], seed: int, overwrite: bool
) -> AbstractContextManager[Claim]:
    if (folder / RUN).is_file() and read_run(folder).get("command") != "compare":
        raise InputError(
            f"{folder} holds the results of another command. Give the comparison its own folder."
        )
    outputs = {os.path.realpath(folder / name) for name in OUTPUTS}
    for source in sources:
        if not isinstance(source, pd.DataFrame) and os.path.realpath(os.path.expanduser(source)) in outputs:
            raise InputError(f"The results would replace {source}. Choose another folder.")
    tables = [table for table in (study.stretches, study.calls, study.patterns) if table is not None]
    content = b"".join(pd.util.hash_pandas_object(table).to_numpy().tobytes() for table in tables)
    inputs = hashlib.sha256(content + repr((study.rules, study.gap_s)).encode()).hexdigest()
    return claim(folder, {"command": "compare", "inputs": inputs, "seed": seed}, OUTPUTS, overwrite=overwrite)


def _test(study: Observations, seed: int) -> Comparison:
    result = compare_contexts(study, rng=np.random.default_rng(seed))
    for note in result.notes[len(study.notes) :]:  # the others were logged on reading
        log.warning(note)
    result.comparisons.attrs["notes"] = result.notes
    return result


@checked
def compare(
    calls: Table,
    metadata: Table,
    out: str | os.PathLike[str] | None = None,
    *,
    seed: int = 0,
    report: bool = True,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Test whether the calls differ between each pair of contexts, and return a row for each pair.

    `calls` has `file, onset_s, offset_s, type`, or is a Raven table, an Audacity track or a folder of them.
    `metadata` has `file, context`, and optionally `group, onset_s, offset_s`. With `out`, the other tables
    and a report are written too. Warnings are logged, and kept in the result's `attrs["notes"]`.
    """
    if seed < 0:
        raise InputError(f"The seed must be a whole number from 0 up, not {seed!r}.")
    study = read_observations(calls, metadata)
    if out is None:
        return _test(study, seed).comparisons
    folder, origin = Path(os.path.expanduser(out)), _origin(calls)
    with _claim(folder, study, [calls, metadata], seed, overwrite) as claimed:
        result = _test(study, seed)
        for name in TABLES:
            write_table(getattr(result, name).round(8), claimed.draft / f"{name}.csv")
        write_text(claimed.draft / "notes.txt", as_lines(result.notes))
        write_text(claimed.draft / "methods.txt", origin + methods(study, result, seed) + "\n")
        claimed.publish()
        if report:
            from dolphinlab.views.pages import render_report  # slow to import

            render_report("compare", folder)
    return result.comparisons
