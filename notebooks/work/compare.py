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
# # Compare your own contexts
#
# Choose the contexts on each side, pool them as you like, and see whether and how their calls differ.

# %% [markdown]
# Set `calls` to a folder written by `discover`, or to your own annotations (a table of `file, onset_s,
# offset_s, type`, Raven tables or Audacity labels). Set `metadata` to a table of `file, context`, with a
# column `individual`, `encounter` or `group` if some recordings share one. Then run all cells.

# %% tags=["parameters"]
calls = ""  # empty for an example
metadata = ""
out = ""  # a folder for the tables and the report; empty to write nothing
data = "simulated"  # or "public": which example
seed = 0

# %%
import logging
from functools import cache

import ipywidgets
import numpy as np
from IPython.display import display

import dolphinlab
from dolphinlab.comparison.contexts import compare_contexts
from dolphinlab.datasets.public import SetUnavailable, public_set
from dolphinlab.datasets.simulated_study import study_folder
from dolphinlab.files.comparison_inputs import read_observations
from dolphinlab.views import context_plots as views
from dolphinlab.views.widgets import explore, say

logging.getLogger("dolphinlab").setLevel("ERROR")  # the notes are shown below
if not calls:
    folder, source = study_folder(seed), "the simulated study"
    if data == "public":
        try:
            folder, source = public_set("whistle-scenes"), "whistle-scenes (semi-synthetic)"
        except SetUnavailable as error:
            say(str(error))
    say(f"This is an example, on the true labels of {source}.")
    calls, metadata, out = folder / "truth.csv", folder / "clips.csv", ""
if not metadata:
    raise dolphinlab.InputError("Set `metadata` to a table with the columns file and context.")
study = read_observations(calls, metadata)

# %% [markdown]
# ## All contexts
# Read the notes first: they say what was left out, and what else could explain a difference.

# %%
result = compare_contexts(study, rng=np.random.default_rng(seed))
for note in result.notes:
    say(note)
result.contexts.dropna(axis=1, how="all").round(2)

# %%
if len(result.types):
    display(views.draw_mix(result.types))
views.draw_effects(result.comparisons)

# %% [markdown]
# ## Your own comparison
# Select one or more contexts on each side (hold Ctrl or ⌘ for several), and what to show.
#
# A single pair gets the same `p_value` as in the table of all pairs, but no correction for the others. If you
# try ten selections and report the best, its p-value is far too small: decide on a pooling before you
# look, or report the table of all pairs.


# %%
@cache
def compared(one, other):
    if not one or not other or set(one) & set(other):
        raise dolphinlab.InputError("Choose at least one context on each side, and none on both.")
    names = {context: " + ".join(side) for side in (one, other) for context in side}
    return compare_contexts(study.renamed(names), rng=np.random.default_rng(seed))


def draw(one, other, show):
    chosen = compared(one, other)
    if show == "effect":
        picture = views.draw_effects(chosen.comparisons)
    elif show == "rates":
        picture = views.draw_rates(chosen.contexts, chosen.units)
    elif show == "which follows which":
        picture = views.draw_transitions(chosen.transitions)
    else:
        picture = views.draw_drivers(chosen.drivers[chosen.drivers["kind"] == show[:-1]], top=10)
    return views.with_verdict(picture, chosen.comparisons, chosen.notes[len(study.notes) :])


choices = [f"{kind}s" for kind in result.drivers["kind"].unique()] + ["effect"]
choices += ["rates"] * int(result.contexts["minutes"].notna().any())
choices += ["which follows which"] * bool(len(result.transitions))
one, other = (ipywidgets.SelectMultiple(options=study.contexts, value=[name]) for name in study.contexts[:2])
explore(draw, one=one, other=other, show=choices)

# %% [markdown]
# ## Save the results
# With `out` set, this writes the tables for all pairs, and a report with a methods paragraph.

# %%
if out:
    dolphinlab.compare(calls, metadata, out, seed=seed)
    say(f"Open report.html in {out}.")
