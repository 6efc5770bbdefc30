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
# the run is interrupted, run it again: it carries on where it stopped.

# %% tags=["parameters"]
audio = ""  # a folder (searched recursively), a file, or a list of them; empty for an example
out = ""  # a folder for the results
preset = "dolphin"  # or "orca" or "songbird"
clips = False  # True if each file is one call
channel = 1
examples = ""  # optional: your labelled clips or annotations of calls and of noise
noise = []  # the labels of the examples that mean noise, besides "noise" and "background"
scales = {}  # changes to the preset, such as {"low_hz": 4000, "min_call_s": 0.05}
overwrite = False  # True replaces the results of a different run
new_audio = ""  # optional: further recordings to annotate with the repertoire
new_out = ""  # a folder for their results
new_clips = False  # True if each of those files is one call
data = "simulated"  # or "public": which example
seed = 0

# %%
from pathlib import Path
from tempfile import TemporaryDirectory

from IPython.display import HTML, display

import dolphinlab
from dolphinlab.datasets.lessons import material
from dolphinlab.files.folders import ResultFolder
from dolphinlab.views.gallery import gallery
from dolphinlab.views.sound_plots import annotated
from dolphinlab.views.widgets import explore, say

own = bool(audio)
if not own:
    study, scratch = material(data, seed, files=8), TemporaryDirectory()
    say(f"This is an example, on {study.source}. Nothing is kept.")
    paths = list(study.paths.values())
    audio, new_audio = paths[:-2], paths[-2:]
    out, new_out = Path(scratch.name, "first"), Path(scratch.name, "new")
if not out or (new_audio and not new_out):
    raise dolphinlab.InputError(f"Set `{'new_out' if out else 'out'}` to a folder for the results.")

# %% [markdown]
# ## Run
# The first run on a computer also compiles the fast routines, so it takes longer.

# %%
options = {"channel": channel, "seed": seed, "overwrite": overwrite, "report": own}
teaching = {"examples": examples or None, "noise": noise}
dolphinlab.discover(audio, out, preset=preset, clips=clips, **teaching, **options, **scales)
result = ResultFolder(out)
calls, recordings = result.calls, result.recordings
say(f"{len(calls):,} calls in {recordings['duration_s'].sum() / 60:,.1f} minutes.")
if own:
    say(f"The tables and report.html are in {out}.")
if len(result.removed):
    say(f"Removed for resembling the examples of noise: {len(result.removed):,}. See removed.csv.")
if len(problems := recordings[recordings["status"] != "ok"]):
    display(problems[["file", "status"]])

# %% [markdown]
# ## Check the detections
# Look through a few recordings, quiet ones too, before you trust the counts. Boxes are calls, and the
# ribbon gives the patterns.
#
# | If you see | Try |
# |---|---|
# | calls cut off at the top or bottom | a wider band: `low_hz`, `high_hz` |
# | one call in several boxes | a longer `gap_s` |
# | several calls in one box | a shorter `gap_s` |
# | short calls missed | a shorter `min_call_s` |
# | a noise taken for calls | `examples` that include it, labelled `noise` |

# %%
durations_s = recordings[recordings["status"].str.startswith("ok")].set_index("file")["duration_s"]
span_s = 1600 * result.scales.hop_s


def draw(file, position_percent=0):
    start_s = max(0, durations_s[file] - span_s) * position_percent / 100
    found = [table[table["file"] == file] for table in (calls, result.patterns)]
    return annotated(result.spectrogram(file, start_s, start_s + span_s), *found)


if len(durations_s):
    explore(draw, file=list(durations_s.index), position_percent=(0.0, 100.0, 0.01))

# %% [markdown]
# ## The types
# Each row runs from a type's most confident call to its doubtful ones. The report shows more of them.

# %%
HTML(gallery(result, calls, top=8))

# %%
by_type = calls.assign(type=calls["type"].replace("", "untyped")).groupby("type")
medians = by_type[["duration_s", "low_hz", "high_hz", "peak_hz", "snr_db", "confidence"]].median()
by_type.size().to_frame("calls").join(medians.add_prefix("median ").round(2))

# %% [markdown]
# ## Annotate new recordings
# `annotate` learns nothing. It gives new calls the types above, with any corrections that you have made in
# the review notebook, so that counts from different seasons can be compared. Many untyped calls suggest
# sounds that the repertoire has not met.

# %%
if new_audio:
    new_calls = dolphinlab.annotate(out, new_audio, new_out, clips=new_clips, **options)
    display(new_calls["type"].replace("", "untyped").value_counts().to_frame("new calls").T)
else:
    say("Set `new_audio` and `new_out` to use this step.")

# %% [markdown]
# Next, [review the types](review.ipynb) and then [compare behavioural contexts](compare.ipynb). Give both
# your `out` folder.
