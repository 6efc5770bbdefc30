"""`dolphinlab compare`: statistics between behavioural contexts."""

import hashlib
import logging
import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from copy import copy
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dolphinlab.arguments import checked
from dolphinlab.commands.own_folder import claim_own
from dolphinlab.comparison.contexts import Comparison, compare_contexts
from dolphinlab.comparison.observations import MAX_NAMES, Observations
from dolphinlab.comparison.permutation import ALPHA, HALF_WEIGHT
from dolphinlab.comparison.rules import find_rules
from dolphinlab.errors import InputError
from dolphinlab.files.atomic import write_text
from dolphinlab.files.claims import CORRECTIONS, Claim, damaged_run
from dolphinlab.files.columns import Columns, Table
from dolphinlab.files.comparison_inputs import Calls, folder_of, read_observations, run_in, sources_of
from dolphinlab.files.tables import read_table, write_table
from dolphinlab.notes import as_lines, shown_in_notebook
from dolphinlab.settings import Settings
from dolphinlab.wording import listed

TABLES = [name for name in Comparison._fields if name != "notes"]
OUTPUTS = [*(f"{name}.csv" for name in TABLES), "notes.txt", "methods.txt", "report.html"]
_TEXT = ["context", "context_a", "context_b", "group", "kind", "name", "type", "first", "then", "measure"]
_ALWAYS_TOLD = ("channel", "clips", "seed")
log = logging.getLogger("dolphinlab")


def origin_text(run: Mapping[str, Any], corrected: bool) -> str:
    """How dolphinlab found the calls: the scales, and any other setting that was not at its default."""
    usual, settings = Settings().record(), dict(run["scales"])
    for name in usual:
        if name in run and name != "scales" and (name in _ALWAYS_TOLD or run[name] != usual[name]):
            settings[name] = run[name]["name"] if name in ("describe", "group") else run[name]
    listing = ", ".join(f"{name} {value}" for name, value in settings.items())
    steps = [*run.get("steps", []), *["corrected in review"] * corrected]
    later = f", and were then {', then '.join(steps)}" if steps else ""
    what = (
        "The calls were marked beforehand. Their measures and types"
        if run.get("calls")
        else "Calls and types"
    )
    taught = " with labelled examples" if run.get("examples") else ""
    return f"{what} came from dolphinlab {run.get('command')}{taught} ({listing}){later}. "


def _origin(folder: Path) -> str:
    """How the calls were found, if dolphinlab found them."""
    try:
        return origin_text(run, (folder / CORRECTIONS).exists()) if (run := run_in(folder)) else ""
    except (KeyError, TypeError, ValueError) as error:
        raise damaged_run(folder) from error


def _one_repertoire(folders: list[Path]) -> bool:
    if len(folders) < 2 or not all(map(run_in, folders)):
        return False
    from dolphinlab.commands.reshaping import share_types  # slow to import

    return share_types(folders)


def _with_reviewed_rules(study: Observations, seed: int) -> Observations:
    """The rules of a folder speak of its automatic types, which a review may have renamed or merged."""
    calls = study.calls.assign(file=study.calls["stretch"])
    rules = find_rules(calls, gap_s=study.gap_s, rng=np.random.default_rng(seed))
    return replace(study, call_rules=rules["rule"].tolist())


def methods(study: Observations, result: Comparison, seed: int) -> str:
    """A paragraph for a manuscript, with this run's settings."""
    pairs, contexts, untyped = result.comparisons, result.contexts, result.units["untyped"].sum()
    unit = "group" if study.grouped else "recording"
    types, sampled = result.types["type"].nunique(), pairs["permutations"][~pairs["exact"]].max()
    made = pairs.filter(like="_p_value").dropna(axis=1, how="all")
    others = [column.removesuffix("_p_value").replace("_", " ") + "s" for column in made]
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
        "rules" in others and f"The {len(study.rules)} rules were matched in sequences of patterns.",
        "call rules" in others
        and f"The {len(study.call_rules)} call rules were matched in sequences of calls.",
        {"rules", "call rules"} & {*others} and f"A silence of over {study.gap_s:g} s ended a sequence.",
        "measures" in others
        and f"The measures were {', '.join(result.measures['measure'].unique())}. The {unit}s' means, "
        "weighted by their inverse variances, were compared over all calls and within each type. These "
        "p-values were corrected by max-T over all measures and types of a pair, and by Bonferroni "
        "across pairs.",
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
    outputs = {os.path.realpath(folder / name) for name in OUTPUTS}
    for source in sources:
        if not isinstance(source, pd.DataFrame) and os.path.realpath(os.path.expanduser(source)) in outputs:
            raise InputError(f"The results would replace {source}. Choose another folder.")
    tables = [table for table in (study.stretches, study.calls, study.patterns) if table is not None]
    tables += [study.measures] * (not study.measures.empty)
    content = b"".join(pd.util.hash_pandas_object(table).to_numpy().tobytes() for table in tables)
    inputs = hashlib.sha256(content + repr((study.rules, study.call_rules, study.gap_s)).encode()).hexdigest()
    return claim_own(
        folder, {"command": "compare", "inputs": inputs, "seed": seed}, OUTPUTS, overwrite=overwrite
    )


def _table(name: str, meaning: str) -> Any:
    return property(lambda findings: getattr(findings.result, name), doc=meaning)


class Findings:
    """Every table of a comparison between contexts. `Study.compare` gives one, as do any calls and metadata.

    The arguments are those of `dolphinlab.compare`. They are read at once, and tested when first needed.
    """

    pairs = _table("comparisons", "A row for each pair of contexts: the effect and its p-value.")
    drivers = _table("drivers", "For each pair, the types, patterns and rules that differ.")
    contexts = _table("contexts", "The calls and the effort in each context.")
    types = _table("types", "Each type's share in each context.")
    transitions = _table("transitions", "Which type follows which, in each context.")
    units = _table("units", "A row for each independent unit in each context.")
    measures = _table("measures", "For each pair, how each measure differs: over all calls, and by type.")
    notes = _table("notes", "What a reader should know before trusting the tables.")

    @checked
    def __init__(self, calls: Calls, metadata: Table, *, seed: int = 0, columns: Columns = None) -> None:
        if seed < 0:
            raise InputError(f"The seed must be a whole number from 0 up, not {seed!r}.")
        sources = sources_of(calls)
        folders = list(dict.fromkeys(folder.resolve() for folder in map(folder_of, sources) if folder))
        self.origin = "".join(dict.fromkeys(map(_origin, folders)))
        study = read_observations(calls, metadata, columns, one_repertoire=_one_repertoire(folders))
        if study.call_rules and any((folder / CORRECTIONS).exists() for folder in folders):
            study = _with_reviewed_rules(study, seed)
        self.observations, self.seed, self._sources = study, seed, [*sources, metadata]

    @cached_property
    def result(self) -> Comparison:
        """The tables as the plots in `views.context_plots` take them."""
        result = compare_contexts(self.observations, rng=np.random.default_rng(self.seed))
        with shown_in_notebook():
            for note in result.notes[len(self.observations.notes) :]:  # the others were logged on reading
                log.warning(note)
        result.comparisons.attrs["notes"] = result.notes
        return result

    @checked
    def pooled(self, contexts: Mapping[str, str]) -> "Findings":
        """The comparison with new names for the contexts: `{"play": "social", "reunion": "social", ...}`.

        Contexts that get the same name are pooled, and those that get none are left out.
        """
        other = copy(self)
        vars(other).pop("result", None)
        other.observations = self.observations.renamed(contexts)
        if left_out := [name for name in self.observations.contexts if name not in contexts]:
            notes = [*self.observations.notes, f"These contexts are left out: {listed(left_out, 30)}."]
            other.observations = replace(other.observations, notes=notes)
        return other

    @property
    def methods(self) -> str:
        """A paragraph for a manuscript."""
        return self.origin + methods(self.observations, self.result, self.seed)

    @checked
    def save(self, folder: str | os.PathLike[str], *, report: bool = True, overwrite: bool = False) -> Path:
        """Write the tables to a folder, with report.html if `report`, and return its path.

        The same comparison may be saved there again. A different one needs `overwrite`.
        """
        folder = Path(folder).expanduser()
        with _claim(folder, self.observations, self._sources, self.seed, overwrite) as claimed:
            for name in TABLES:
                write_table(getattr(self.result, name).round(8), claimed.draft / f"{name}.csv")
            write_text(claimed.draft / "notes.txt", as_lines(self.notes))
            write_text(claimed.draft / "methods.txt", self.methods + "\n")
            claimed.publish()
            if report:
                from dolphinlab.views.pages import render_report  # slow to import

                render_report("compare", folder)
        return folder

    def _headline(self) -> pd.DataFrame:
        return self.pairs[["context_a", "context_b", "effect", "p_value", "p_adjusted"]].round(4)

    def __repr__(self) -> str:
        return self._headline().to_string(index=False)

    def _repr_html_(self) -> str:
        return self._headline().to_html(index=False)


@checked
def compare(
    calls: Calls,
    metadata: Table,
    out: str | os.PathLike[str] | None = None,
    *,
    seed: int = 0,
    columns: Columns = None,
    report: bool = True,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Test whether the calls differ between each pair of contexts, and return a row for each pair.

    `Findings(calls, metadata)` and `Study.compare` give the other tables too.

    calls: a table of `file, onset_s, offset_s, type`, a Raven table, an Audacity track or a folder of them;
        or a list of such paths, such as several result folders.
    metadata: a table of `file, context`, and optionally `group, onset_s, offset_s`.
    out: a folder for all the tables. With none, nothing is written.
    seed: the same seed gives the same p-values.
    columns: your tables' names for our columns, such as `{"context": "Activity"}`.
    report: also write report.html to `out`.
    overwrite: replace a different comparison in `out`.

    Warnings are logged, and kept in the result's `attrs["notes"]`.

    >>> metadata = pd.DataFrame({"file": list("abcdefgh"), "context": ["play", "rest"] * 4})
    >>> calls = metadata[["file"]].assign(onset_s=0, offset_s=1, type=["rise", "fall"] * 4)
    >>> compare(calls, metadata)["p_value"].round(3).tolist()
    [0.029]
    """
    findings = Findings(calls, metadata, seed=seed, columns=columns)
    if out is not None:
        findings.save(out, report=report, overwrite=overwrite)
    return findings.pairs
