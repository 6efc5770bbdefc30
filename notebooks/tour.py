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
# # A five-minute tour
#
# From a folder of recordings to a repertoire of calls, and on to whether the calls change with behaviour.

# %% tags=["parameters"]
data = "simulated"  # or "public"
seed = 0
picture_file = ""  # where to save the overview as a PNG; empty to save nothing

# %%
from io import BytesIO
from tempfile import TemporaryDirectory

import pandas as pd
from IPython.display import display
from PIL import Image

from dolphinlab import Settings, Study
from dolphinlab.datasets.lessons import material
from dolphinlab.discovery.scoring import match, types_found
from dolphinlab.views import context_plots
from dolphinlab.views.gallery import draw_gallery, examples, thumbnails
from dolphinlab.views.report_link import link_report
from dolphinlab.views.rule_plots import draw_rules
from dolphinlab.views.showing import show_table
from dolphinlab.views.sound_plots import draw_calls, draw_patterns, draw_spectrogram
from dolphinlab.views.style import figure, png
from dolphinlab.views.tuning import tune
from dolphinlab.views.widgets import say

# %% [markdown]
# ## A folder of recordings
#
# We have underwater recordings of dolphins, and nobody has marked a single call in them. The default ones
# are simulated: whistles, burst pulses and click trains in a noisy sea, during four kinds of behaviour.
# With `data = "public"`, they are 100 s of wild dolphins, in which few whistles are repeated.

# %%
example = material(data, seed, files=25)
say(f"{len(example.paths)} recordings from {example.source}.")

# %% [markdown]
# ## Discover the repertoire
#
# One call finds the sounds, measures them and sorts them into types. It is told neither what the calls look
# like nor how many types there are. In a terminal, this is `dolphinlab discover recordings --out results`.

# %%
study = Study.discover(example.paths, Settings(preset="dolphin", seed=seed))
study

# %% [markdown]
# The study holds every table: `calls`, `contours`, `patterns`, `rules` and `recordings`.

# %%
calls = study.calls
show_table(calls[["file", "onset_s", "offset_s", "kind", "type", "confidence", "low_hz", "high_hz"]], top=5)

# %% [markdown]
# Here is the recording with the most variety. Each box is a *call*, named by its *type*. A call that is
# like no other has no type and a dashed box, and + marks one that overlaps another. The ribbon spells the
# calls in *patterns*, short recurring pieces such as an upsweep. Below are the commonest types, with
# examples from anywhere in the folder.

# %%
typed = calls[calls["type"] != ""]
name = typed[typed["offset_s"] < 8].groupby("file")["type"].nunique().idxmax()
commonest = typed[typed["kind"] != "clicks"]["type"].value_counts().index[:9]

picture, (above, below) = figure(2, width=10, height=5.7, height_ratios=[1, 1.03])
draw_spectrogram(
    above, study.audio.spectrogram(name, 0, 8), title=f"Calls and patterns found in {example.source}"
)
draw_calls(above, calls[calls["file"] == name], study.contours, among=typed["type"])
draw_patterns(above, study.patterns[study.patterns["file"] == name])
many = len(commonest) > 3  # then each type gets a column, and otherwise a row
chosen = {one: examples(typed[typed["type"] == one], 3 if many else 6) for one in commonest}
rows = {one: list(thumbnails(study.audio, few, typed["type"]).values()) for one, few in chosen.items()}
draw_gallery(below, rows, across=many, among=typed["type"])
below.set_title("Call types, learned without labels")
if picture_file:
    picture.set_dpi(140)
    Image.open(BytesIO(png(picture))).convert("RGB").quantize(256, dither=Image.Dither.NONE).save(
        picture_file, optimize=True
    )
display(picture)
study.play(name, 0, 8)

# %% [markdown]
# Calls of one type differ in pitch, pace and loudness, and still end up together. `study.plot` and
# `study.play` take any call's id, or any stretch of a recording.

# %%
study.gallery(top=4)

# %% [markdown]
# For a paper there is the *plate*: a typical call of each type in grey, under the contours of its whistles.

# %%
study.plate(4)

# %% [markdown]
# Never trust a detector that you have not looked at. In JupyterLab, page through the recordings here. A
# higher `sensitivity` finds fainter calls, and a higher `lumping` makes fewer types.

# %%
tune(study)

# %% [markdown]
# ## Is it right?
#
# For simulated recordings we know the answer. Each row below is a sound that the simulator made, and each
# column a type that was found. A perfect result has one number in each row and in each column, and none
# under *missed* or *untyped*.

# %%
if example.truth is None:
    say("These recordings have no complete labels to check against.")
else:
    matched = match(example.truth, calls) >= 0
    found = pd.Series(types_found(example.truth, calls), example.truth.index).replace("", "untyped")
    found = found.where(matched, "missed").rename("type")
    say(f"{matched.sum()} of {len(found)} calls were found. Other detections: {len(calls) - matched.sum()}.")
    table = pd.crosstab(example.truth["label"], found)
    display(table.loc[table.idxmax(axis=1).sort_values().index].astype(str).replace("0", ""))

# %% [markdown]
# Real seas are harder than simulated ones. The results notebooks measure this on labelled real recordings.
#
# ## Do sounds come in an order?
#
# *Rules* are orders of calls, or of the patterns within them, that several sequences share. The grey bars
# show how often each would match if the order were shuffled.

# %%
draw_rules(study.rules, top=4)

# %% [markdown]
# ## Do the calls change with behaviour?
#
# Add a table with the columns `file` and `context`, and compare. In a terminal, this is `dolphinlab compare
# results --metadata contexts.csv --out comparison`. The test shuffles whole recordings between contexts,
# because calls from one recording are not independent evidence.

# %%
metadata = pd.read_csv(example.folder / "clips.csv")
if "context" in metadata:
    findings = study.compare(metadata[metadata["file"].isin(study.recordings["file"])], seed=seed)
    display(context_plots.draw_mix(findings.types), context_plots.draw_effects(findings.pairs))
else:
    say("Nobody noted the behaviour in these recordings. Run the tour on simulated data to see this step.")

# %% [markdown]
# An effect of 0 means that two contexts use the same mix of types, and 1 that they share none.
#
# ## Keep it
#
# `save` writes the tables, files for Raven and Audacity, and a report in which every type can be seen and
# heard. `Study.open` reads such a folder back. This one is temporary.

# %%
scratch = TemporaryDirectory()
link_report(study.save(scratch.name))

# %% [markdown]
# ## Where next
#
# - Run it on [your own recordings](work/discover.ipynb), [correct the types](work/review.ipynb), and
#   [compare your contexts](work/compare.ipynb).
# - Learn how each step works, starting with [sounds and spectrograms](lessons/01_sounds.ipynb).
# - See why [the usual test misleads](lessons/08_testing.ipynb).
# - [Tell species apart](work/classify.ipynb) from labelled clips.
