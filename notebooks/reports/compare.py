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
# # Comparison of contexts
#
# Whether the calls differ between behavioural contexts, by how much, and in what.

# %% tags=["parameters"]
folder = ""  # written by `dolphinlab compare`; empty for a simulated example
seed = 0

# %%
import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import dolphinlab
from dolphinlab.commands.compare import read_comparison
from dolphinlab.comparison.permutation import ALPHA
from dolphinlab.views import context_plots as views
from dolphinlab.views.showing import say, show_figure, show_table

if not folder:
    from dolphinlab.datasets.designs import simulate_design

    say("This is an example on simulated calls.")
    logging.getLogger("dolphinlab").setLevel("ERROR")  # the notes are shown below
    scratch, rng = TemporaryDirectory(), np.random.default_rng(seed)
    folder = scratch.name
    design = simulate_design(rng, 4, 4, 6, effect=0.3)
    dolphinlab.compare(*design.measured_tables(rng, shift_hz=2_000), folder, seed=seed, report=False)
result = read_comparison(Path(folder))
pairs = result.comparisons


def table(frame):
    """Without empty columns."""
    show_table(frame.dropna(axis=1, how="all").rename(columns=lambda name: name.replace("_", " ")), top=500)


def rows_of(pair, frame):
    return frame[(frame["context_a"] == pair.context_a) & (frame["context_b"] == pair.context_b)]


differing = pairs[pairs["p_adjusted"] <= ALPHA]
tested = pairs["p_value"].notna().sum()
if tested:
    say(f"The mix of call types differs in {len(differing)} of {tested} pairs of contexts, at the 5% level.")
if tested < len(pairs):
    which = (
        f"{len(pairs) - tested} other pairs were not tested" if tested else "Nothing was tested on call types"
    )
    say(f"{which}, for lack of typed calls. The notes below say more.")
changed = pairs[pairs["measure_p_adjusted"] <= ALPHA]
if measured := pairs["measure_p_value"].notna().sum():
    say(f"Some measure of the calls themselves differs in {len(changed)} of {measured} pairs.")

# %% [markdown]
# ## Read this first

# %%
for note in result.notes or [
    "Nothing was left out, and none of the checks for confounding raised a warning."
]:
    say(note)

# %% [markdown]
# ## The data
# A *group* is the independent unit: the encounter or individual that the metadata names, or else the
# recording.

# %%
table(result.contexts.drop(columns=["calls_per_min_low", "calls_per_min_high"]))
if len(result.types):
    show_figure(views.draw_mix(result.types), "mix", result.types)

# %% [markdown]
# ## Do the contexts differ?
# The effect is 0 for identical mixes and 1 for contexts that share no type. A pair that is not significant
# may still differ by anything within its interval. The test decides significance: the interval is
# cautious, and can reach zero for a significant pair.

# %%
if tested:
    effects = pairs.filter(regex="^(context|effect|p_value|p_adjusted|groups_|exact)")
    show_figure(views.draw_effects(pairs), "effects", effects)
    table(effects)
else:
    say("This was not tested.")

# %% [markdown]
# Secondary tests, as adjusted p-values. Each column is corrected for the number of pairs, but not for the
# other columns. Transitions and rules also differ whenever the mix does, so they do not show that the
# *order* of calls differs.

# %%
table(
    pairs.filter(regex="^context|_p_adjusted$").rename(columns=lambda name: name.removesuffix("_p_adjusted"))
)

# %% [markdown]
# ## What drives each difference
# The largest differences, with 95% intervals that hold for each row alone. The p-values are corrected for
# all rows of a kind and for all pairs, so a real difference that is spread over many types may colour none.
# `drivers.csv` has every row of every pair.

# %%
for pair in differing.sort_values("effect", ascending=False).head(10).itertuples():
    say(
        f"{pair.context_a} and {pair.context_b}: effect {pair.effect:.2f}, adjusted p = {pair.p_adjusted:.2g}"
    )
    drivers = rows_of(pair, result.drivers).groupby("kind").head(5)
    show_figure(views.draw_drivers(drivers), f"drivers {pair.context_a} {pair.context_b}", drivers)
if len(differing) > 10:
    say("These are the ten largest effects.")
elif differing.empty:
    say("No pair differs significantly." if tested else "This was not tested.")

# %% [markdown]
# ## Do the calls themselves differ?
# Over all calls, a measure also differs where only the mix of types does. A difference within a type shows
# that the same call is made differently, or arrives differently. The p-values are corrected for all
# measures, types and pairs. `measures.csv` has every row, with its interval.

# %%
if measured:
    means = result.units.filter(regex="^(context|group)$|^mean_")
    show_figure(views.draw_group_means(result.units), "group means", means)
    for pair in (changed if len(pairs) > 1 else pairs).sort_values("measure_p_value").head(3).itertuples():
        measures = rows_of(pair, result.measures)
        show_figure(views.draw_measures(measures), f"measures {pair.context_a} {pair.context_b}", measures)
    sure = result.measures[result.measures["p_adjusted"] <= ALPHA].sort_values("p_adjusted", kind="stable")
    if len(sure):
        columns = sure.filter(regex="^(context_|measure|type|difference|p_adjusted)")
        show_table(columns.replace({"type": {"": "all calls"}}), top=20)
    elif changed.empty:
        say("No measure differs significantly.")
else:
    say("This was not tested. It needs a numeric column, such as peak_hz or duration_s, in both contexts.")

# %% [markdown]
# ## Call rates

# %%
if result.contexts["calls_per_min"].notna().any():
    rates = result.contexts.filter(regex="^context|^calls_per_min")
    show_figure(views.draw_rates(result.contexts, result.units), "rates", rates)
    table(pairs.filter(regex="^context|^rate_"))
else:
    say("There are no rates; the notes above say why.")

# %% [markdown]
# ## Which type follows which

# %%
if len(result.transitions):
    show_figure(views.draw_transitions(result.transitions), "transitions", result.transitions)
else:
    say("No typed call follows another within a recording.")

# %% [markdown]
# ## Methods

# %%
say((Path(folder) / "methods.txt").read_text(encoding="utf-8"))
