# ---
# jupyter:
#   jupytext:
#     cell_metadata_filter: tags,-all
#     notebook_metadata_filter: kernelspec,-jupytext.text_representation.jupytext_version
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Common dolphins at sea
#
# A whole study on 11,575 real whistle contours with behaviour, and what they do and do not show.

# %% [markdown]
# `dolphinfree` holds short-beaked common dolphins on 13 days, during trials of an acoustic beacon. Its
# authors traced the whistles and gave 13% of them a type. There is no audio, so this tests our statistics and
# not our detection. The functions are those of [the working notebook](../work/describe.ipynb).

# %% tags=["parameters"]
data = "simulated"  # this notebook needs "public"
seed = 0
tables = "tables"

# %%
import logging
from pathlib import Path
from types import SimpleNamespace

import jupytext
import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from dolphinlab import Findings
from dolphinlab.bundled import NOTEBOOKS
from dolphinlab.comparison.permutation import ALPHA
from dolphinlab.comparison.rules import find_rules
from dolphinlab.comparison.sequences import split_at_silences
from dolphinlab.datasets import wants_public
from dolphinlab.datasets.designs import dolphinfree, measure_differs
from dolphinlab.datasets.public import SetUnavailable, public_set
from dolphinlab.discovery.calls.parameters import contour_parameters
from dolphinlab.files.tables import write_table
from dolphinlab.views.context_plots import draw_group_means, draw_measures
from dolphinlab.views.rule_plots import draw_rules
from dolphinlab.views.showing import display, say, show_table

use_public = wants_public(data)

logging.getLogger("dolphinlab").setLevel("ERROR")
describe, answers = SimpleNamespace(), {}
for cell in jupytext.read(NOTEBOOKS / "work" / "describe.py").cells:
    if "method" in cell.metadata.get("tags", []):
        exec(cell.source, vars(describe))


def save(name, frame):
    write_table(frame.round(3).assign(data="dolphinfree (real)"), Path(tables) / f"dolphinfree_{name}.csv")
    show_table(frame, top=25)


at_hand = False
try:
    if not use_public:
        raise SetUnavailable("This notebook has no simulated form. Run it with data = 'public'.")
    calls, metadata = dolphinfree()
    at_hand = True
except SetUnavailable as error:
    say(f"Skipped. {error}")

# %% [markdown]
# ## Parameters
# The commonest types, as means.

# %%
if at_hand:
    calls = calls.assign(kind="tonal", duration_s=calls["offset_s"] - calls["onset_s"])
    if (path := public_set("dolphinfree") / "contour_points.csv.gz").exists():
        contours = pd.read_csv(path).set_axis(["id", "time_s", "frequency_hz"], axis=1)
        band = contours.groupby("id")["frequency_hz"].agg(low_hz="min", high_hz="max")
        calls = calls.join(band.join(contour_parameters(contours)), on="id")
    else:
        say("The contours are not part of the download, so the duration is the only measure.")
    by_type = describe.parameters_by_type(calls).filter(regex="^(type|calls)$|_mean$")
    save("parameters", by_type.rename(columns=lambda name: name.removesuffix("_mean")).head(11))

# %% [markdown]
# ## Do whistles differ with behaviour?
#
# Each row counts the pairs of contexts that differ. `by_single_whistles` is the usual shortcut: a rank test
# on whistles as if each were independent, with Bonferroni's correction. The others permute whole days, or
# whole sequences of recordings. The beacon is a rival explanation, so it is tried as a context too, and
# behaviour is tried again on the recordings made before it sounded or without it. The last row is a control:
# every whistle of foraging dolphins is raised by 3 kHz, which should set them apart in four pairs.


# %%
def by_single_whistles(study):
    context = study.calls["stretch"].map(study.stretches["context"])
    sides = [own for _, own in study.measures.groupby(context)]
    p_values = [mannwhitneyu(a, b).pvalue for at, a in enumerate(sides) for b in sides[:at]]
    return int((np.nanmin(p_values, axis=1) * np.size(p_values) <= ALPHA).sum())


if at_hand:
    by_sequence, rows, results = dolphinfree("sequence")[1], [], {}
    foraging = calls["file"].isin(metadata["file"][metadata["context"] == "Foraging"])
    raised = calls.assign(**{name: hz + 3_000 * foraging for name, hz in calls.filter(like="_hz").items()})
    for name, (whistles, table) in {
        "behaviour, by day": (calls, metadata),
        "behaviour, by sequence": (calls, by_sequence),
        "behaviour without the beacon, by day": (calls, metadata.query("beacon in ['Control', 'BEF']")),
        "beacon, by day": (calls, metadata.assign(context=metadata["beacon"].isin(["Control", "BEF"]))),
        "foraging raised by 3 kHz, by sequence": (raised, by_sequence),
    }.items():
        results[name] = found = Findings(whistles, table, seed=seed)
        differ = (found.pairs[["p_adjusted", "measure_p_adjusted"]] <= ALPHA).sum().tolist()
        rows.append([name, len(found.pairs), *differ, by_single_whistles(found.observations)])
    save(
        "contexts",
        pd.DataFrame(
            rows, columns=["contexts", "pairs", "mix_differs", "measure_differs", "by_single_whistles"]
        ),
    )
    found = results["behaviour, by day"]
    display(draw_group_means(found.units))
    display(draw_measures(found.measures.query("context_a == 'Foraging' and context_b == 'Travelling'")))
    for note in found.notes[len(found.observations.notes) :]:
        say(note)

# %% [markdown]
# To see which of the two to believe, deal the sequences at random into two made-up contexts, 500 times. A
# sound test finds a difference in about 5% of the deals.

# %%
if at_hand:
    rng, alarms = np.random.default_rng(seed), []
    unit, sequences = pd.factorize(calls["file"].map(by_sequence.set_index("file")["group"]))
    values = calls[found.observations.measures.columns].to_numpy(float)
    codes = pd.factorize(calls["type"].where(calls["type"] != ""))[0]
    for _ in range(500):
        in_a = rng.permutation(len(sequences)) < len(sequences) // 2
        shortcut = mannwhitneyu(values[in_a[unit]], values[~in_a[unit]]).pvalue.min() * values.shape[1]
        alarms.append([measure_differs(values, unit, codes, in_a, None, rng), shortcut <= ALPHA])
    ours, theirs = np.mean(alarms, axis=0)
    answers |= {"false alarms, permuting sequences": ours, "false alarms, by single whistles": theirs}
    say(f"False alarms: {ours:.1%} by permuting sequences, and {theirs:.1%} by single whistles.")

# %% [markdown]
# ## By the clock
# The table lists only the minutes that hold a whistle. So these are whistles per minute *with whistles*:
# they show when the boat was out, and cannot show a daily rhythm.

# %%
if at_hand:
    recordings = describe.with_clock(metadata.assign(status="ok", duration_s=60.0))
    hours = describe.by_hour(calls, recordings)
    daily_round = describe.rates(hours, hours.index.hour, "hour")
    display(describe.draw_clock(daily_round, describe.rates(hours, hours.index.strftime("%Y-%m-%d"), "day")))
    answers["hours of the day with any recording"] = len(daily_round)

# %% [markdown]
# ## Signature whistles
# Many types repeat as signature whistles do. That does not show that each is one animal's: SIGID was checked
# on bottlenose dolphins, and nobody knows who whistled here.

# %%
if at_hand:
    whistles = describe.with_bouts(describe.whole_whistles(calls, recordings))
    evidence = describe.signatures(whistles)
    show_table(evidence.drop(columns="bout").head(8))
    display(describe.draw_gaps(whistles, evidence["type"].head(12)))
    answers |= {
        "types": len(evidence),
        "SIGID candidates": evidence["candidate"].sum(),
        "candidates with 75% of all whistles in bouts": len(
            evidence.query("candidate and share_in_bouts >= 0.75")
        ),
        "bouts that run across files": (whistles.groupby("bout")["file"].nunique() > 1).sum(),
    }

# %% [markdown]
# ## Is the repertoire complete?
# No. Counted by minutes, the curve bends, because a type returns in the next minute. Counted by days, it is
# nearly straight: almost every type was heard on one day only.

# %%
if at_hand:
    for unit, unit_of in (("minutes", recordings.index.to_series()), ("days", recordings["group"])):
        curve, summary = describe.discovery_curve(calls, unit_of)
        display(describe.draw_curve(curve, unit))
        answers[f"coverage, by {unit}"] = summary["coverage"]
    answers["types heard on one day only"] = summary["heard_once"]

# %% [markdown]
# ## Order
# The type of a whistle says a little about the next, and longer memory adds nothing. Few single transitions
# stand out, and no rule does. Repetition and two animals taking turns would give this much order, and most
# whistles have no type, so it is no evidence of syntax.

# %%
if at_hand:
    rng = np.random.default_rng(seed)
    sequences, _ = split_at_silences(calls, np.inf)
    transitions = describe.transitions(sequences, rng)
    display(describe.draw_excess(transitions))
    sure = transitions[transitions["p_adjusted"] <= ALPHA]
    entropies = describe.entropies(sequences, rng)
    save("entropy", entropies)
    rules = find_rules(calls, gap_s=0.75, rng=rng)
    display(draw_rules(rules, top=5))
    answers |= {
        "transitions that differ from chance": len(sure),
        "of which a type follows itself": (sure["first"] == sure["then"]).sum(),
        "Markov order": describe.markov_order(entropies),
        "rules over calls": len(rules),
    }

# %% [markdown]
# ## In sum
#
# | The data show | They do not show |
# |---|---|
# | Types that repeat in bouts, as signature whistles do | Whose they are, or how many animals there were |
# | New types on nearly every day | The size of the repertoire |
# | No sure difference with behaviour or the beacon | That behaviours sound alike: the days are too few |
# | That single whistles differ even between random halves | That such a difference means anything |

# %%
if at_hand:
    save("summary", pd.Series(answers, dtype=float).rename_axis("what").reset_index(name="value"))
