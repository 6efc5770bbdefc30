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
# # Call types against the experts
#
# How well the calls and types that `discover` finds in raw audio agree with marked ones, and what each
# ingredient of the method buys.

# %% tags=["parameters"]
data = "simulated"  # or "public", which adds the real and semi-synthetic sets
seed = 0
tables = "tables"

# %%
import logging
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from IPython.display import display
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.metrics import roc_auc_score

import dolphinlab
from dolphinlab.bundled import DATA
from dolphinlab.datasets.lessons import Material, material
from dolphinlab.datasets.public import SetUnavailable, public_set
from dolphinlab.discovery import scoring
from dolphinlab.discovery.calls.measurements import CLICKS
from dolphinlab.discovery.calltypes import grouping
from dolphinlab.discovery.patterns.dtw import all_pairs
from dolphinlab.discovery.result_tables import calls_table
from dolphinlab.files.audio import find_audio
from dolphinlab.files.repertoires import read_repertoire
from dolphinlab.files.tables import write_table
from dolphinlab.views.style import COLOURS, figure
from dolphinlab.views.widgets import say

logging.getLogger("dolphinlab").setLevel("ERROR")
scratch = TemporaryDirectory()


def save(name, frame):
    write_table(frame.round(3), Path(tables) / f"call_types_{name}.csv")
    return frame.round(3)


def public(name):
    """A public set's folder, or None where it is not asked for or not at hand."""
    try:
        return public_set(name) if data == "public" else None
    except SetUnavailable as error:
        return say(f"Skipped. {error}")


def truth_of(folder):
    if (folder / "truth.csv").exists():
        return pd.read_csv(folder / "truth.csv", dtype={"label": str})
    clips = pd.read_csv(folder / "clips.csv")  # a download of single calls
    return clips.assign(onset_s=0.0, offset_s=clips["duration_s"], label=clips["call_type_major"])


sets = {"simulated study (simulated)": material("simulated", seed, files=25)}
for name, nature, preset in [
    ("whistle-scenes", "semi-synthetic", "dolphin"),
    ("orca", "real", "orca"),
    ("finch-gy6or6", "real", "songbird"),
    ("finch-bl26lb16", "real", "songbird"),
]:
    if folder := public(name):
        sets[f"{name} ({nature})"] = Material(name, folder, find_audio(folder), preset, truth_of(folder))

# %% [markdown]
# ## Scores
#
# `discover` gets the audio and a preset. It is told neither where the calls lie nor how many types there
# are. (The orca files hold one call each, so there is nothing to detect.)
#
# - A found call **matches** a marked one if they share half of the time that they span together.
#   Detection **F1** is twice the matches over the marked plus the found calls.
# - The **adjusted Rand index** (ARI) is 1 if types and labels group the marked calls alike, and 0 by chance.
#   A missed or untyped call counts as a type of its own.
# - **Type F1** pairs each label of five calls or more with one type and averages their F1, so that a rare
#   type weighs as much as a common one.
# - **Confidence AUC** is the chance that a call whose label is its type's commonest has more confidence
#   than a typed call of which that is not so. It is blank where there is no such call.
# - **Homogeneity** scores the paper's patterns: how far a frame's pattern tells its label. It can be high
#   only where calls are about as short as patterns, as in birdsong.
#
# Each public set is run with five seeds.


# %%
def confidence_auc(truth, calls):
    labels = np.full(len(calls) + 1, "no call", object)
    labels[scoring.match(truth, calls)] = truth["label"]
    typed = calls.assign(label=labels[:-1])[calls["type"] != ""]
    right = typed["label"] == typed.groupby("type")["label"].transform(lambda own: own.mode()[0])
    right &= typed["label"] != "no call"
    return roc_auc_score(right, typed["confidence"]) if right.nunique() == 2 else np.nan


rows, runs = [], {}
for name, one in sets.items():
    simulated = name.startswith("simulated")
    for each in range(seed, seed + (1 if simulated else 5)):
        runs[name, each] = out = Path(scratch.name) / f"{len(runs)}"
        audio = one.paths.values() if simulated else one.folder
        calls = dolphinlab.discover(audio, out, preset=one.preset, clips=one.clips, seed=each, report=False)
        patterns = pd.read_csv(out / "patterns.csv")
        rows.append(
            {"data": name, "seed": each}
            | scoring.score(one.truth, calls)
            | {
                "types": calls["type"][calls["type"] != ""].nunique(),
                "true_types": one.truth["label"].nunique(),
            }
            | {"confidence_auc": confidence_auc(one.truth, calls), "patterns": patterns["type"].nunique()}
            | {"homogeneity": scoring.homogeneity(one.truth, patterns)}
        )
seeds = save("seeds", pd.DataFrame(rows)).drop(columns="seed").groupby("data", sort=False)

# %% [markdown]
# The table gives medians, with the range of the ARI over the seeds. The *usual recipe* (mel spectrogram,
# UMAP, HDBSCAN) was given the true boundaries and the best of 24 settings; its figures are quoted, not
# computed here.

# %%
usual = pd.read_csv(DATA / "published" / "call_type_references.csv").set_index("set")["usual_recipe_ari"]
scores = seeds.median()
scores.insert(2, "ari_low", seeds["ari"].min())
scores.insert(3, "ari_high", seeds["ari"].max())
scores.insert(4, "usual_recipe_ari", [usual.get(name.split()[0], np.nan) for name in scores.index])
save("scores", scores.reset_index())

# %% [markdown]
# The method's constants were chosen with these sets in view, so expect somewhat less on others.
#
# ## What each ingredient buys
#
# The calls stay as detected, and are grouped again with one ingredient taken out. A missing cue would
# shorten every distance, so distances are scaled back to their former median. A missing term of the cost
# moves the best limit, so the limit is moved by that term's usual size. The last row is the textbook way,
# with the advantage of knowing the number of types. Scores are the ARI over the matched calls other than
# click trains, for the first seed.


# %%
def without(repertoire, cue):
    """The repertoire with one cue given no weight."""
    return replace(repertoire, weights=repertoire.weights | {cue: 0})


def distances(repertoire, calls):
    return all_pairs(np.array([repertoire.describe(*call) for call in calls], np.float32))


def groupings(repertoire, calls, true_types):
    full = distances(repertoire, calls)
    yield "the whole method", grouping.group(full)
    for cue in repertoire.weights:
        less = distances(without(repertoire, cue), calls)
        yield f"without the {cue} cue", grouping.group(less * (np.median(full) / np.median(less)))
    yield (
        "without neighbour links",
        grouping.group(full, discount=0, limit=grouping.LIMIT - grouping.DISCOUNT),
    )
    yield "without tightness", grouping.group(full, tightness=0)
    tree = linkage(squareform(full, checks=False), "average")
    yield "average linkage, told the number of types", fcluster(tree, true_types, "maxclust")


rows = []
for name, one in sets.items():
    calls, found = [], []
    for file, recording in one.recordings.items():
        voiced = np.flatnonzero(recording.survey.calls["kind"] != CLICKS)
        calls += zip(repeat(recording), voiced, recording.excerpts(recording.spans()[voiced], one.scales))
        found.append(calls_table(recording.survey.calls[voiced], one.scales, files=file))
    places = np.arange(len(calls)) if one.clips else scoring.match(one.truth, pd.concat(found))
    truth = one.truth.set_index("file").loc[list(one.paths)] if one.clips else one.truth
    labels, places = truth["label"].to_numpy(str)[places >= 0], places[places >= 0]
    for variant, groups in groupings(read_repertoire(runs[name, seed]), calls, len(set(labels))):
        types = np.where(groups == grouping.NO_GROUP, "", groups.astype(str))[places]
        rows.append({"data": name, "method": variant, "ari": scoring.agreement(labels, types)["ari"]})
ablation = save("ablation", pd.DataFrame(rows))
wide = ablation.pivot_table("ari", "method", "data", sort=False)

picture, axes = figure(height=3.8)
for colour, (name, column) in zip(COLOURS, wide.items()):
    axes.plot(column, wide.index, "o", color=colour, label=name, alpha=0.85)
    axes.axvline(column.iloc[0], color=colour, linewidth=0.6)
axes.set(xlabel="adjusted Rand index", xlim=(0, 1.02))
axes.invert_yaxis()
axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
display(picture)
wide
