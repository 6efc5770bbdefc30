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
# offset_s, type`, Raven tables or Audacity labels), or to a list of these. Set `metadata` to a table of
# `file, context`, with a column `individual`, `encounter` or `group` if some recordings share one. Then run
# all cells.

# %% tags=["parameters"]
calls = ""  # empty for an example
metadata = ""
out = ""  # a folder for the tables and the report; empty to keep nothing
overwrite = False  # True replaces the saved results once the calls or the metadata have changed
keep = {}  # pooled comparisons to save, by name: {"social": (["play", "reunion"], ["foraging"])}
columns = {}  # your tables' names for our columns: {"context": "Activity"}
data = "simulated"  # or "public": which example
seed = 0

# %%
from contextlib import redirect_stdout
from functools import cache
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import ipywidgets
from IPython.display import display

from dolphinlab import Findings, InputError
from dolphinlab.datasets import wants_public
from dolphinlab.datasets.public import SetUnavailable, public_set
from dolphinlab.datasets.simulated_study import study_folder
from dolphinlab.views import context_plots as views
from dolphinlab.views.report_link import link_report
from dolphinlab.views.showing import show_table
from dolphinlab.views.widgets import explore, say

use_public = wants_public(data)

if not calls:
    folder, source = study_folder(seed), "the simulated study"
    if use_public:
        try:
            folder, source = public_set("whistle-scenes"), "whistle-scenes (semi-synthetic)"
        except SetUnavailable as error:
            say(str(error))
    say(f"This is an example, on the true labels of {source}.")
    calls, metadata, out = folder / "truth.csv", folder / "clips.csv", ""
if not metadata:
    raise InputError("Set `metadata` to a table with the columns file and context.")
if not out:
    say("`out` is empty, so the results go to a temporary folder.")
    scratch = TemporaryDirectory()
    out = scratch.name

# %% [markdown]
# ## All contexts
# Read the notes first: they say what was left out, and what else could explain a difference. If you hold a
# `Study`, `study.compare(metadata)` gives the same `Findings`.

# %%
findings = Findings(calls, metadata, seed=seed, columns=columns)
show_table(findings.contexts.dropna(axis=1, how="all").round(2))

# %%
if len(findings.types):
    display(views.draw_mix(findings.types))
views.draw_effects(findings.pairs)

# %% [markdown]
# Do the calls themselves differ? `findings.measures` tests each numeric column of the calls, over all calls
# and within each type.

# %%
display(views.draw_group_means(findings.units))
show_table(findings.measures.sort_values(["p_adjusted", "p_value"]).head(10).round(3))

# %% [markdown]
# ## Your own comparison
# Select one or more contexts on each side (hold Ctrl or ⌘ for several), and what to show.
#
# A single pair gets the same `p_value` as in the table of all pairs, but no correction for the others. If you
# try ten selections and report the best, its p-value is far too small: decide on a pooling before you
# look, or report the table of all pairs.

# %%
contexts = findings.contexts["context"].tolist()


@cache
def pooled(one, other):
    """The comparison of two sets of contexts. Recordings of any other context are left out."""
    if not one or not other or set(one) & set(other):
        raise InputError("Choose at least one context on each side, and none on both.")
    if unknown := {*one, *other} - {*contexts}:
        raise InputError(f"There is no context {min(unknown)!r}. There are: {', '.join(contexts)}.")
    names = {context: " + ".join(side) for side in (one, other) for context in side}
    chosen = findings.pooled(names)
    with redirect_stdout(StringIO()):  # the picture and the report show the notes
        caveats = chosen.notes[len(chosen.observations.notes) :]  # without those on reading the tables
    return chosen, caveats


def draw(one, other, show):
    chosen, notes = pooled(one, other)
    if show == "effect":
        picture = views.draw_effects(chosen.pairs)
    elif show == "rates":
        picture = views.draw_rates(chosen.contexts, chosen.units)
    elif show == "measures":
        picture = views.draw_measures(chosen.measures)
    elif show == "which follows which":
        picture = views.draw_transitions(chosen.transitions)
    else:
        picture = views.draw_drivers(chosen.drivers[chosen.drivers["kind"] == show[:-1]], top=10)
    return views.with_verdict(picture, chosen.pairs, notes)


choices = [f"{kind}s" for kind in findings.drivers["kind"].unique()] + ["effect"]
if findings.contexts["minutes"].notna().any():
    choices.append("rates")
if len(findings.measures):
    choices.append("measures")
if len(findings.transitions):
    choices.append("which follows which")
one, other = (ipywidgets.SelectMultiple(options=contexts, value=[name]) for name in contexts[:2])
explore(draw, one=one, other=other, show=choices)

# %% [markdown]
# ## Save the results
# This writes the tables for all pairs, and a report with a methods paragraph. To keep a pooled comparison
# too, enter it in `keep` at the top. It gets a subfolder of that name, with its own tables and report.

# %%
link_report(findings.save(out, overwrite=overwrite))

# %%
for name, sides in keep.items():
    one, other = ((side,) if isinstance(side, str) else tuple(side) for side in sides)
    chosen, _ = pooled(one, other)
    display(chosen)
    link_report(chosen.save(Path(out, name), overwrite=overwrite))
