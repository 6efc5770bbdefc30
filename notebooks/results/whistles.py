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
# # Whistles against their true lines
#
# How whole and how exact the traced whistles are, alone and in choruses, and what ships make of the tracer.

# %% tags=["parameters"]
data = "simulated"  # or "public", which adds the real and semi-synthetic sets
seed = 0
tables = "tables"

# %%
import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import soundfile
from IPython.display import display

import dolphinlab
from dolphinlab.datasets import ships, wants_public
from dolphinlab.datasets.choruses import chorus
from dolphinlab.datasets.public import SetUnavailable, public_set
from dolphinlab.datasets.sounds import RATE_HZ
from dolphinlab.discovery.line_scoring import score_lines
from dolphinlab.files.folders import ResultFolder
from dolphinlab.files.tables import write_table
from dolphinlab.views.showing import show_table
from dolphinlab.views.sound_plots import annotated
from dolphinlab.views.widgets import say

use_public = wants_public(data)

logging.getLogger("dolphinlab").setLevel("ERROR")
scratch, rng = TemporaryDirectory(), np.random.default_rng([seed, 2])  # no scene that the map learned from


def save(name, frame):
    write_table(frame.round(3), Path(tables) / f"whistles_{name}.csv")
    return frame.round(3)


def at_hand(sets):
    """The folders of those public sets that are asked for and can be had, by their names in the tables."""
    folders = {}
    for name, nature in sets.items() if use_public else ():
        try:
            folders[f"{name} ({nature})"] = public_set(name)
        except SetUnavailable as error:
            say(f"Skipped. {error}")
    return folders


def written(name, recordings):
    folder = Path(scratch.name) / name
    folder.mkdir()
    for number, samples in enumerate(recordings):
        soundfile.write(folder / f"{number}.wav", samples / np.abs(samples).max(), RATE_HZ)
    return folder


def discovered(folder):
    out = Path(scratch.name) / f"found-{folder.name}"
    dolphinlab.discover(folder, out, seed=seed, report=False)
    return ResultFolder(out)


# %% [markdown]
# ## Scores
#
# `discover` runs with its default settings. Two points are *near* within 15 ms or 350 Hz, and lines are
# measured along their length, so a steep sweep counts for more than its duration.
#
# - **Whole F1** counts a whistle if one call lies along 70% of it, and it along 70% of that call.
# - **Line F1** counts the length that is drawn, however it is cut up.
# - The **count ratio** is found over true whistles.
# - The **ARI** compares types with labels, where a set has them. A whistle without a type stands alone.
#
# The reference contours of the three real sets are model-labelled, and those marked as unsure count neither
# way. The simulated scenes are like those that the map learned from, buried whistles included.

# %%
sets = {}
for per_s in (0.5, 2, 6):
    scenes = [chorus(8, rng, whistles_per_s=per_s, level_db=20) for _ in range(8 if per_s < 6 else 3)]
    folder = written(f"chorus-{per_s}", [scene.samples for scene in scenes])
    truth = pd.concat(scene.contours.assign(file=f"{number}.wav") for number, scene in enumerate(scenes))
    truth.to_csv(folder / "contours.csv", index=False)
    sets[f"{per_s:g} whistles a second (simulated)"] = folder
real = dict.fromkeys(["spotted-dolphins", "wild-whistles", "field-whistles"], "real")
sets |= at_hand({"choruses": "semi-synthetic"} | real)

rows, results = [], {}
for name, folder in sets.items():
    if not (folder / "contours.csv").exists():
        say(f"Skipped {name}: its reference contours are not part of the download.")
        continue
    results[name] = result = discovered(folder)
    calls, truth = result.calls, pd.read_csv(folder / "contours.csv")
    rows.append({"data": name} | score_lines(truth, calls, result.contours(calls["id"])))
show_table(save("scores", pd.DataFrame(rows)))

# %% [markdown]
# A score is no substitute for looking. This is the stretch of each set with the most whistles.

# %%
for name, result in results.items():
    whistles = result.calls.query("kind == 'tonal'")
    file, stretch = whistles.groupby(["file", whistles["onset_s"] // 4]).size().idxmax()
    calls = result.calls[result.calls["file"] == file]
    level = result.spectrogram(file, 4 * stretch, 4 * stretch + 4)
    display(annotated(level, calls, contours=result.contours(calls["id"]), title=f"{name}: {file}"))

# %% [markdown]
# ## Machines
#
# Every call found here is false. The two real sets are model-labelled as free of calls.

# %%
passages = [ships.sea(15, rng) + ships.ship(15, rng) for _ in range(8)]
sets = {"ships (simulated)": written("passages", passages)} | at_hand({"ships": "real", "sea-noise": "real"})
rows = []
for name, folder in sets.items():
    result = discovered(folder)
    minutes = result.recordings["duration_s"].sum() / 60
    rows.append({"data": name, "minutes": minutes, "false_calls_a_minute": len(result.calls) / minutes})
show_table(save("machines", pd.DataFrame(rows)))
