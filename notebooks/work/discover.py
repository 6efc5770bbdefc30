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
# # Discover your own repertoire
#
# Point at a folder of recordings, find its calls, types and patterns, and apply them to new recordings.

# %% [markdown]
# Set `audio` and `out`, choose a preset, and run all cells. Write a Windows path as `r"C:\recordings"`. If
# the run is interrupted, run it again: it carries on where it stopped. To open an earlier study without
# analysing anything, set only `out`.

# %% tags=["parameters"]
audio = ""  # a folder (searched recursively), a file, or a list of them; with `out` empty too, an example
out = ""  # a folder for the results
preset = "dolphin"  # or "orca" or "songbird"
sensitivity = 1.0  # more finds fainter calls, and more false ones
lumping = 1.0  # more makes fewer types
clips = False  # True if each file is one call
channel = 1
scales = {}  # any other settings, such as {"low_hz": 4000, "min_call_s": 0.05}
examples = ""  # optional: your labelled clips or annotations of calls and of noise
noise = []  # the labels of the examples that mean noise, besides "noise" and "background"
overwrite = False  # True replaces the results of other settings; a reviewed study is never replaced
new_audio = ""  # optional: further recordings to annotate with the repertoire
new_out = ""  # a folder for their results
new_clips = False  # True if each of those files is one call
data = "simulated"  # or "public": which example
seed = 0

# %%
from pathlib import Path
from tempfile import TemporaryDirectory

from IPython.display import display

from dolphinlab import InputError, Settings, Study
from dolphinlab.datasets import wants_public
from dolphinlab.datasets.lessons import material
from dolphinlab.views.report_link import link_report
from dolphinlab.views.showing import say, show_table
from dolphinlab.views.tuning import tune
from dolphinlab.views.type_tables import for_reading, type_measures

_ = wants_public(data)  # refuses a misspelt value, even where no example is needed

if not audio and not out:
    example, scratch = material(data, seed, files=8), TemporaryDirectory()
    say(f"This is an example, on {example.source}. Nothing is kept.")
    paths = list(example.paths.values())
    audio, new_audio = paths[:-2], paths[-2:]
    out, new_out = Path(scratch.name, "first"), Path(scratch.name, "new")
if not out or (new_audio and not new_out):
    raise InputError(f"Set `{'new_out' if out else 'out'}` to a folder for the results.")

settings = Settings(
    preset=preset, sensitivity=sensitivity, lumping=lumping, clips=clips, channel=channel, seed=seed
)
settings = settings.change(**scales)

# %% [markdown]
# ## Run
# The first run on a computer also compiles the fast routines, so it takes longer. To have every setting
# explained, show `settings` in a cell of its own.

# %%
reviewed = Path(out, "corrections.jsonl").expanduser().exists()
if audio and not reviewed:
    study = Study.discover(
        audio, settings, out=out, examples=examples or None, noise=noise, overwrite=overwrite
    )
else:
    say(f"The study in {out} is opened as it stands. To analyse `audio` anew, choose another `out`.")
    try:
        study = Study.open(out, audio or None)
    except InputError as problem:  # the recordings are gone, but annotating does not need them
        study = Study.open(out)
        say(str(problem))
link_report(out)
study

# %%
if len(problems := study.recordings[study.recordings["status"] != "ok"]):
    display(problems[["file", "status"]])

# %% [markdown]
# ## Check and tune
# Look through a few recordings, quiet ones too, before you trust the counts. Boxes are calls, and the
# ribbon gives the patterns. The sliders are a preview: `sensitivity` searches the stretch in view again, and
# `lumping` regroups the whole study. To keep their values, enter them at the top, set `overwrite = True`,
# and run all cells.
#
# | If you see | Try |
# |---|---|
# | faint calls missed, or false ones found | a higher or a lower `sensitivity` |
# | one kind of call under several types | a higher `lumping` |
# | calls cut off at the top or bottom | a wider band: `low_hz`, `high_hz` |
# | one call in several boxes | a longer `gap_s` |
# | several calls in one box | a shorter `gap_s` |
# | short calls missed | a shorter `min_call_s` |
# | a noise taken for calls | `examples` that include it, labelled `noise` |

# %%
tune(study)

# %% [markdown]
# ## The types
# The plate shows a typical call of each type in grey, under the contours of its whistles. It takes a number
# of types or a list of their names. For a journal, save it with `plate.savefig("repertoire.pdf")`.

# %%
measures = type_measures(study.calls)
if len(measures):
    plate = study.plate(8)
    display(plate)

# %% [markdown]
# Durations and frequencies are medians, and the counts are means. `measures` also has standard deviations.
# *Stability*, from 0 to 1, says how well a type comes back when the calls are resampled. Review the least
# stable types first.

# %%
show_table(for_reading(measures).merge(study.types[["type", "stability"]], how="left"))

# %% [markdown]
# Each row starts with the call on the plate, and runs from sure calls to doubtful. The report has more types.

# %%
study.gallery(top=8)

# %% [markdown]
# Listen to the calls whose type is least certain. If many of them are wrong, review the study.

# %%
study.doubtful()

# %% [markdown]
# ## Annotate new recordings
# `annotate` learns nothing, and needs none of the old recordings. It gives new calls the types above, with
# any corrections that you have made in the review notebook, so that counts from different seasons can be
# compared. Many untyped calls suggest sounds that the repertoire has not met.

# %%
if new_audio:
    later = study.annotate(new_audio, out=new_out, clips=new_clips, channel=channel, overwrite=overwrite)
    link_report(new_out)
    display(later)
else:
    say("Set `new_audio` and `new_out` to use this step.")

# %% [markdown]
# Next, [review the calls](review.ipynb). Then [describe the study](describe.ipynb), with its signature
# whistles, and [compare behavioural contexts](compare.ipynb). Give each your `out` folder.
