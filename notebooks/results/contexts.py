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
# # Contexts: Table 1, and a safer test
#
# Table 1 of Kohlsdorf, Herzing and Starner regenerated from audio, the false alarms of its test and of
# ours, and what both say about labelled recordings.

# %% tags=["parameters"]
data = "simulated"  # or "public", which adds the real and semi-synthetic sets
seed = 0
tables = "tables"

# %%
import logging
from itertools import permutations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from IPython.display import display

import dolphinlab
from dolphinlab.bundled import DATA
from dolphinlab.comparison.chi_square import chi_square, histograms, paper_table, split_half, with_colours
from dolphinlab.comparison.contexts import compare_contexts
from dolphinlab.comparison.observations import tally
from dolphinlab.comparison.permutation import ALPHA
from dolphinlab.comparison.rules import find_rules
from dolphinlab.datasets import designs, simulate, wants_public
from dolphinlab.datasets.public import SetUnavailable, public_set
from dolphinlab.datasets.simulated_study import study_folder
from dolphinlab.files.annotations import read_annotations
from dolphinlab.files.comparison_inputs import read_observations
from dolphinlab.files.tables import write_table
from dolphinlab.views.context_plots import draw_effects, draw_paper_tables
from dolphinlab.views.rule_plots import draw_rules
from dolphinlab.views.showing import show_table
from dolphinlab.views.style import figure
from dolphinlab.views.widgets import say

logging.getLogger("dolphinlab").setLevel("ERROR")  # the notes that matter are shown below
use_public, scratch = wants_public(data), TemporaryDirectory()
SIMULATED = "simulated study (simulated)"


def fresh():
    """A generator for each table, so that no table depends on which others ran."""
    return np.random.default_rng(seed)


def save(name, frame):
    short = frame.map(lambda value: float(f"{value:.4g}") if isinstance(value, float) else value)
    write_table(short, Path(tables) / f"contexts_{name}.csv")
    return short


def from_audio(folder, **options):
    """The study that `discover` finds in a folder, without seeing the contexts in its clips.csv."""
    out = Path(scratch.name) / folder.name
    dolphinlab.discover(folder, out, seed=seed, report=False, **options)
    return read_observations(out, folder / "clips.csv")


def if_public(load):
    """What `load` returns, or None where the set is not asked for or not at hand."""
    try:
        return load() if use_public else None
    except SetUnavailable as error:
        return say(f"Skipped. {error}")


# %% [markdown]
# ## Table 1 from audio
#
# The paper's recordings are not public. The simulated study has their design: 25 recordings in four
# contexts, and 65 unlabelled ones that only help to learn the patterns. `discover` finds patterns and rules
# in the audio, and each context gets a histogram of its patterns and rule matches. A cell is the p-value of
# a chi-square test of the column's histogram against the row's shares. The diagonal is the mean over ten
# random splits of one context into halves.
#
# **This test is not safe**, as the next section measures. It is here to reproduce the paper.
#
# Green is significant after Bonferroni's correction, yellow only before it, and blue not at all.

# %%
folder = study_folder(seed)
study = from_audio(folder)
published = pd.read_csv(DATA / "published" / "kohlsdorf_table1.csv")
published = with_colours(published.rename(columns={"row": "reference", "column": "tested"}))
cells = published[["reference", "tested", "p_value", "colour"]]
ours = {
    halves: cells[["reference", "tested"]].merge(paper_table(histograms(study), fresh(), halves=halves))
    for halves in ("recordings", "sequences")
}
display(
    draw_paper_tables(
        {"Published (real audio)": published, "Ours (simulated audio), recordings halved": ours["recordings"]}
    )
)

# %% [markdown]
# The paper does not say what it halves for the diagonal. Halves of *sequences* draw on the same recordings,
# and so tend to look more alike than halves of whole recordings. The other cells do not change.

# %%
table1 = pd.concat(table.assign(halves=halves) for halves, table in ours.items())
table1 = table1.merge(cells, on=["reference", "tested"], suffixes=("", "_published"))
save("table1", table1.assign(test="the paper's chi-square (not safe)", data=SIMULATED))
display(draw_paper_tables({"Ours (simulated audio), sequences halved": ours["sequences"]}))
for halves, table in table1.groupby("halves"):
    same, green = table["reference"] == table["tested"], table["colour"] == "green"
    say(
        f"With {halves} halved, {green[~same].sum()} of {(~same).sum()} cells between contexts are green, "
        f"and {(table['colour'][same] == 'blue').sum()} of {same.sum()} on the diagonal are blue."
    )

# %% [markdown]
# The simulated contexts do differ, so green is right off the diagonal. On it, a context meets itself, so
# any colour but blue is a false alarm.
#
# ## When does the paper's diagonal appear?
#
# The paper's diagonal is all blue, and ours is not. To see why, we keep each context's mix and each
# recording's number of counts, and draw the recordings anew. `variation` says how much the recordings of
# one context differ: it is the correlation between two counts of one recording, so at 0 all share exactly
# one mix. The paper does not say how many bins its histogram has, so we also pool ours into the commonest
# few and the rest.
#
# A study shows the *paper's pattern* if its whole diagonal is blue and at least 10 of the 12 other cells
# are green. Each point is 50 studies, and so uncertain by up to 0.14.


# %%
def by_context(counts, bins=None):
    """For each context, `[recording, bin]`. With `bins`, the last one holds all the rarer columns."""
    order = counts.to_numpy().sum(0).argsort(kind="stable")[::-1]
    starts = np.arange(bins or len(order))
    return [np.add.reduceat(own.to_numpy()[:, order], starts, 1) for _, own in counts.groupby(level=0)]


def redrawn(counts, variation, rng):
    mix = (counts.sum(0) + 1e-9) / (counts.sum(0) + 1e-9).sum()
    mixes = rng.dirichlet(mix * (1 / variation - 1), len(counts)) if variation else mix
    return rng.multinomial(counts.sum(1), mixes)


def pattern(contexts, rng):
    diagonal = np.array([split_half(counts, rng) for counts in contexts])
    others = np.array([chi_square(a.sum(0), b.sum(0)) for a, b in permutations(contexts, 2)])
    blue, green = np.mean(diagonal > ALPHA), np.mean(others * len(others) <= ALPHA)
    return {"diagonal_p": diagonal.mean(), "diagonal_blue": blue, "others_green": green}


recordings, rng, rows = histograms(study).groupby(level=["context", "file"]).sum(), fresh(), []
for bins in (5, 10, None):
    contexts = by_context(recordings, bins)
    for variation in (0, 0.003, 0.01, 0.03, 0.1):
        studies = pd.DataFrame(
            pattern([redrawn(c, variation, rng) for c in contexts], rng) for _ in range(50)
        )
        studies["paper_pattern"] = (studies["diagonal_blue"] == 1) & (studies["others_green"] >= 10 / 12)
        rows.append({"bins": str(bins or "all"), "variation": variation, **studies.mean()})
varied = save("variation", pd.DataFrame(rows).assign(data="counts (simulated)"))
picture, axes = figure(width=7)
for bins, own in varied.groupby("bins", sort=False):
    name = f"all {recordings.shape[1]}" if bins == "all" else bins
    axes.plot(own["variation"].map("{:g}".format), own["paper_pattern"], "o-", label=f"{name} bins")
axes.set(xlabel="variation between recordings", ylabel="studies with the paper's pattern", ylim=(-0.03, 1.03))
axes.legend()
display(picture)
show_table(varied)

# %% [markdown]
# The pattern needs few bins *and* recordings that are nearly copies of each other, with a variation below
# about 0.01. With all our bins it fails even at no variation, because the test takes one noisy half for the
# truth.
#
# How much do recordings really vary? Below is the estimate for our study, and for `wdp-2011`: real
# recordings of the paper's own project, in its contexts that have four or more. The last rows divide our
# counts by a constant, as averaging a histogram over recordings or sequences would.


# %%
def variation_in(contexts):
    """The correlation between two counts of one recording, by an analysis of variance over all bins."""
    excess = total = 0
    for counts in contexts:
        sizes, degrees = counts.sum(1, keepdims=True), len(counts) - 1
        between = (sizes * (counts / sizes - counts.sum(0) / sizes.sum()) ** 2).sum() / degrees
        within = (counts * (1 - counts / sizes)).sum() / (sizes - 1).sum()
        typical_size = (sizes.sum() - (sizes**2).sum() / sizes.sum()) / degrees
        excess, total = excess + between - within, total + between + (typical_size - 1) * within
    return excess / total


assert abs(variation_in([redrawn(np.full((400, 10), 5), 0.03, fresh())]) - 0.03) < 0.005
cases = [(SIMULATED, recordings, bins, 1) for bins in (10, None)]
if wdp := if_public(designs.wdp_2011):
    coded = wdp[0].merge(wdp[1]).query("context != ''")
    coded = coded[coded.groupby("context")["file"].transform("nunique") >= 4]
    counts = pd.crosstab([coded["context"], coded["file"]], coded["type"])
    cases += [("wdp-2011 (real)", counts, bins, 1) for bins in (10, None)]
cases += [(SIMULATED, recordings, None, divisor) for divisor in (2, 3, 5)]
rows = []
for name, counts, bins, divisor in cases:
    contexts = by_context(counts, bins)
    facts = {
        "data": name,
        "bins": str(bins or "all"),
        "divisor": divisor,
        "variation": variation_in(contexts),
    }
    rows.append(facts | pattern([own / divisor for own in contexts], fresh()))
show_table(save("diagonal", pd.DataFrame(rows)))

# %% [markdown]
# The published diagonal runs from 0.51 to 0.98. A sound test averages 0.5 when there is nothing to find,
# and this one less, so no amount of variation explains those values. Scaled-down counts do give them.
# Whether that is what the authors did, their text does not say.
#
# Either way, a blue diagonal does not show that the test is sound, or that the recordings of a context are
# alike. And the green cells are no evidence until whole recordings are permuted.
#
# ## False alarms
#
# Each row is 1,000 studies in which context makes no difference, so a sound test at the 5% level reports
# one in about 0.05 of them (give or take 0.014). In the simulated rows, *power* and *coverage* come from 200
# more studies with a true effect of 0.3: the share that are significant, and the share whose 95% interval
# holds the true effect (of the first 100). For `wdp-2011`, the 51 real recordings are halved at random.

# %%
DESIGNS = {
    "nested, 8 and 8 groups": ((8, 8, 0), (50, 50)),
    "crossed, 10 groups": ((0, 0, 10), (50, 50)),
    "mixed, 4 and 5 groups and 5 in both": ((4, 5, 5), (50, 50)),
    "nested, 5 groups of 5 calls and 20 of 100": ((5, 20, 0), (5, 100)),
}


def false_alarms(studies, rng):
    paper, permutation = np.mean([study.rejections(rng) for study in studies], axis=0)
    return {"chi_square_false_alarms": paper, "permutation_false_alarms": permutation}


rows = []
for name, (sizes, calls) in DESIGNS.items():
    rng = fresh()
    row = false_alarms([designs.simulate_design(rng, *sizes, calls=calls) for _ in range(1000)], rng)
    real = [designs.simulate_design(rng, *sizes, calls=calls, effect=0.3) for _ in range(200)]
    _, low, high = np.transpose([design.contrast().effect(rng) for design in real[:100]])
    power, coverage = (
        np.mean([design.rejections(rng)[1] for design in real]),
        np.mean((low <= 0.3) & (high >= 0.3)),
    )
    rows.append({"data": "counts (simulated)", "design": name, **row, "power": power, "coverage": coverage})
if wdp:
    rng, size = fresh(), len(wdp[1])
    counts = tally(pd.factorize(wdp[0]["file"])[0], wdp[0]["type"], size).to_numpy()
    pooled = np.c_[counts[:, :20], counts[:, 20:].sum(1)]
    for name, table in (("all clusters", counts), ("20 commonest clusters and the rest", pooled)):
        halved = [
            designs.Design(table, rng.permutation(size) < size // 2, np.arange(size)) for _ in range(1000)
        ]
        rows.append(
            {"data": "wdp-2011 (real)", "design": f"random halves, {name}", **false_alarms(halved, rng)}
        )
show_table(save("false_alarms", pd.DataFrame(rows)))

# %% [markdown]
# The same for `measures.csv`, where an alarm is *any* significant row among six measures, over all calls and
# within ten types. Each group has its own pitch and its own version of each type. For the power, every
# frequency of one context is raised, in 100 studies.

# %%
rows = []
for name, (sizes, calls) in (
    DESIGNS | {"nested, 5 groups of 100 calls and 20 of 5": ((5, 20, 0), (100, 5))}
).items():
    rng, row = fresh(), {"data": "measures (simulated)", "design": name}
    for column, shift_hz, count in (
        ("false_alarms", 0, 1000),
        ("power_1_khz", 1e3, 100),
        ("power_3_khz", 3e3, 100),
    ):
        studies = (designs.simulate_design(rng, *sizes, calls=calls) for _ in range(count))
        row[column] = np.mean([design.measure_differs(rng, shift_hz) for design in studies])
    rows.append(row)
show_table(save("measures", pd.DataFrame(rows)))

# %% [markdown]
# ## Labelled recordings under both tests
#
# `p_adjusted` is the permutation test of `compare` on call types. The chi-square uses the paper's histogram
# where there is audio, and the given labels otherwise. Its column holds the *larger* p-value of the two
# directions, after Bonferroni's correction.

# %%
results = []


def both_tests(name, labels, study):
    result = compare_contexts(study, rng=fresh())
    paper = paper_table(histograms(study), fresh()).set_index(["reference", "tested"])["p_bonferroni"]
    pairs = result.comparisons.filter(regex="^(context_|effect|p_value|p_adjusted|groups_)")
    larger = [
        max(paper.get((a, b), np.nan), paper.get((b, a), np.nan))
        for a, b in zip(pairs["context_a"], pairs["context_b"])
    ]
    results.append(pairs.assign(chi_square_p_adjusted=larger, labels=labels, data=name))
    say(f"{name}, {labels}:")
    display(draw_effects(result.comparisons))
    for note in result.notes[len(study.notes) :]:
        say(note)


both_tests(SIMULATED, "from audio", study)

# %% [markdown]
# In `whistle-scenes`, contexts a, b and c were made to differ, and d was made like c. The other sets have
# real behaviour labels, so nobody knows the right answer.
#
# - `dolphinfree`: nearly every whistle type occurs on one day only, so the day is the group. The recording
#   sequence, a less cautious choice, is shown too. An acoustic beacon ran during part of the recordings.
# - `wdp-2011`: only the recordings with a single behaviour code.
# - `cats`: each file is one meow, and the cat is the group. The scales suit audio sampled at 8 kHz.

# %%
if scenes := if_public(lambda: public_set("whistle-scenes")):
    name = "whistle-scenes (semi-synthetic)"
    both_tests(name, "from audio", from_audio(scenes))
    both_tests(name, "true labels", read_observations(scenes / "truth.csv", scenes / "clips.csv"))
for group in ("day", "sequence"):
    if whistles := if_public(lambda group=group: designs.dolphinfree(group)):
        both_tests("dolphinfree (real)", f"given labels, grouped by {group}", read_observations(*whistles))
if wdp:
    both_tests("wdp-2011 (real)", "given labels", read_observations(*wdp))
if cats := if_public(lambda: public_set("cats")):
    both_tests(
        "cats (real)", "from audio", from_audio(cats, clips=True, low_hz=200, high_hz=3_800, window_s=0.032)
    )

# %%
pairs = pd.concat(results, ignore_index=True)
show_table(save("pairs", pairs).filter(regex="^(data|labels|context_|effect$|p_|chi)"), top=len(pairs))

# %%
verdicts = pairs.assign(
    pairs=1, permutation=pairs["p_adjusted"] <= ALPHA, chi_square=pairs["chi_square_p_adjusted"] <= ALPHA
)
counted = verdicts.groupby(["data", "labels"], sort=False)[["pairs", "permutation", "chi_square"]].sum()
counted = counted.rename(columns=lambda name: name if name == "pairs" else f"differ_by_{name}")
show_table(save("summary", counted.reset_index()))

# %% [markdown]
# ## Is the planted grammar recovered?
#
# Each simulated context has one rule about whole calls. We learn such rules from the true
# calls, and from the calls found in the audio. To read the latter, each discovered type is given the name
# of the true call that it most often overlaps. `rank` is the place of the exact planted rule among the
# learned ones; empty means not found.

# %%
truth = read_annotations(folder / "truth.csv")
found = read_annotations(Path(scratch.name) / folder.name).query("type != ''")
meeting = found.merge(truth, on="file", suffixes=("", "_true")).query(
    "onset_s < offset_s_true and offset_s > onset_s_true"
)
names = meeting.groupby("type")["type_true"].agg(lambda labels: labels.mode()[0])
rows = []
for labels, calls in (
    ("true labels", truth),
    ("from audio", found.assign(type=found["type"].replace(names))),
):
    rules = find_rules(calls, gap_s=0.75, rng=fresh())
    rules["rank"] = rules.index + 1
    planted = pd.DataFrame(
        {"context": list(simulate.GRAMMAR), "rule": map(designs.as_rule, simulate.GRAMMAR.values())}
    )
    rows.append(
        planted.merge(rules, how="left")
        .drop(columns=["score", "gap_s"])
        .assign(labels=labels, data=SIMULATED)
    )
display(draw_rules(rules))
show_table(
    save("grammar", pd.concat(rows, ignore_index=True).astype({"rank": "Int64", "sequences": "Int64"}))
)
