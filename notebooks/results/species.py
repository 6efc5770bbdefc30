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
# # Species: the paper's table, and new recordings
#
# Main and Thornton's Table 1 regenerated, the same methods on recordings that they have not heard,
# a test of the missing brainstem, and the default classifier.

# %% tags=["parameters"]
data = "simulated"  # or "public"
seed = 0
tables = "tables"

# %%
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline

from dolphinlab.bundled import DATA
from dolphinlab.datasets.animals import animal_set
from dolphinlab.files.tables import write_table
from dolphinlab.recognition import ClipDescriber, SpeciesClassifier, evaluation
from dolphinlab.recognition.brainstem import Brainstem
from dolphinlab.recognition.frontends import FRAME_SAMPLES, GammatoneMeans, MfccMeans, MorletMeans
from dolphinlab.recognition.pooler import SpatialPooler
from dolphinlab.recognition.replication import frame_features, frame_scores
from dolphinlab.views.style import figure
from dolphinlab.views.widgets import say

sets = {animal: animal_set(animal, data, seed) for animal in FRAME_SAMPLES}
real = {animal: clips["real"].all() for animal, clips in sets.items()}
source = {animal: f"{animal} ({'real' if real[animal] else 'simulated'})" for animal in sets}


def save(table, what):
    write_table(table.round(3), Path(tables) / f"species_{what}.csv")


def percent(table):
    return table.map(lambda share: f"{100 * share:.1f}" if pd.notna(share) else "")


pd.DataFrame(
    {
        source[animal]: {
            "species": clips["species"].nunique(),
            "clips": len(clips),
            "groups": clips["group"].nunique(),
            "fixed folds": clips["fold"].nunique(),
            "samples in a frame": FRAME_SAMPLES[animal],
        }
        for animal, clips in sets.items()
    }
).T

# %% [markdown]
# The paper's recordings are not available, so none of these sets is the one behind its figures. Compare
# the patterns, not the decimals.
#
# ## Table 1
#
# Each clip is cut into frames, each frame becomes 36 or 100 band means, and its nearest neighbour names
# it. The pooler has one column per feature and is fitted anew inside every fold. MFCCs are our baseline.
# The paper sorts its insects into four families, so its insect figures stand beside our four kinds.
#
# Every cell is scored twice. *Shuffled* deals the frames into ten folds at random, which gives figures
# like the paper's. *Unseen* uses the set's fixed folds, which keep each recording or group on one side.
# In a set with more than 3,500 frames, a random 3,500 are scored, each against all training frames.

# %%
# A short run has to stay short: there the pooler learns from fewer frames, for fewer passes.
effort = (
    {"max_iterations": 500, "max_frames": 300}
    if data == "public"
    else {"max_iterations": 25, "max_frames": 60}
)
pooler = SpatialPooler(**effort, random_state=seed)
front_ends = {"Morlet": MorletMeans, "gammatone": GammatoneMeans, "MFCC": MfccMeans}

cells, kept = [], {}
for animal, clips in sets.items():
    labels = ["species", "kind"] if animal == "insects" else ["species"]
    for name, front_end in front_ends.items():
        for size in (36, 100):
            features, frames = frame_features(
                clips, front_end(clips["rate_hz"][0], size), FRAME_SAMPLES[animal]
            )
            kept[animal, name, size] = features, frames
            for stage in [None] if name == "MFCC" else [None, pooler]:
                facts = {"animal": animal, "front_end": name, "features": size, "pooler": stage is not None}
                scores = frame_scores(features, frames, stage, labels, seed)
                cells.append(scores.assign(data=source[animal], **facts))

keys = ["animal", "label", "front_end", "features", "pooler"]
published = pd.read_csv(DATA / "published" / "main_thornton_table1.csv").rename(
    columns={"accuracy": "published"}
)
published["label"] = np.where(published["animal"] == "insects", "kind", "species")
table1 = pd.concat(cells).merge(published[[*keys, "published"]], how="left")
measures = ["published", "shuffled_frames", "unseen_frames", "unseen_clips"]
table1 = table1[["data", *keys, *measures]]
save(table1, "table1")

# %% [markdown]
# Accuracy in percent. The last column lets each clip's frames vote.

# %%
percent(table1.set_index(["data", *keys[1:]])[measures].sort_index(level=[0, 1], sort_remaining=False))

# %%
tasks = list(table1.groupby(["data", "label"], sort=False))
picture, panels = figure(1, len(tasks), width=11, height=3.8, sharey=True)
for axes, ((name, label), rows) in zip(panels, tasks):
    places = np.arange(len(rows))
    axes.hlines(places, rows["unseen_frames"], rows["shuffled_frames"], color="lightgrey")
    axes.plot(rows["shuffled_frames"], places, "o", label="shuffled frames")
    axes.plot(rows["unseen_frames"], places, "o", label="unseen recordings")
    axes.plot(rows["published"], places, "k|", markersize=11, label="published, on other data")
    axes.set(title=f"{name}\nby {label}", xlim=(0, 1.03), xlabel="frames right")
axes.set_yticks(places, [f"{r.front_end} {r.features}{' + pooler' * r.pooler}" for r in rows.itertuples()])
axes.invert_yaxis()
picture.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
picture

# %%
best = table1.query("front_end == 'gammatone' and features == 100 and label == 'species' and not pooler")
for row in best.itertuples():
    say(
        f"{row.data}: 100 gammatone bands name {row.shuffled_frames:.0%} of shuffled frames, "
        f"but {row.unseen_frames:.0%} of the frames and {row.unseen_clips:.0%} of the clips when unseen."
    )

# %% [markdown]
# [Lesson 11](../lessons/11_leakage.ipynb) explains the gap. The paper also quotes
# Gonzalez's spectral features, which we do not rebuild:

# %%
percent(
    published.query("front_end.str.contains('Gonzalez')").pivot(
        index="animal", columns="features", values="published"
    )
)

# %% [markdown]
# ## Is a brainstem missing?
#
# The paper offers three reasons for the pooler's loss, and favours a missing stage between the ear and
# the cortex. We add such a stage piece by piece to 100 gammatone bands: a cube root, a gain control, and
# a sparse code with one cell for "above usual" and one for "below" in each band. The pooler keeps its
# 100 columns throughout.
#
# The rival explanation is the pooler itself: it silences nine columns in ten, and each column adds up
# bands that lie far apart. So we also try a *mild* pooler, in which half of the columns win and each
# listens to a few bands, both with and without the brainstem. Another row reads the first pooler's
# columns before they inhibit each other, and the last has no pooler at all.


# %%
class Uninhibited(SpatialPooler):
    def transform(self, X):
        return self.overlaps(X)


strict = SpatialPooler(side=10, **effort, random_state=seed)
mild = SpatialPooler(side=10, active=0.5, reach=0.1, **effort, random_state=seed)
stages = {
    "compression, pooler": make_pipeline(Brainstem(adaptation=0, sparse=False), strict),
    "compression, adaptation, pooler": make_pipeline(Brainstem(sparse=False), strict),
    "whole brainstem, pooler": make_pipeline(Brainstem(), strict),
    "whole brainstem, mild pooler": make_pipeline(Brainstem(), mild),
    "pooler alone, read before inhibition": Uninhibited(side=10, **effort, random_state=seed),
    "mild pooler alone": mild,
    "mild pooler alone, untrained": clone(mild).set_params(max_iterations=0),
    "whole brainstem alone": Brainstem(),
}
ladders = []
for animal in sets:
    known = table1.query(
        "animal == @animal and label == 'species' and front_end == 'gammatone' and features == 100"
    )
    added = [
        frame_scores(*kept[animal, "gammatone", 100], stage, ["species"], seed) for stage in stages.values()
    ]
    ladder = pd.concat([known, *added])[measures[1:]].assign(stages=["raw features", "pooler", *stages])
    ladder["shuffled_change"] = ladder["shuffled_frames"] - ladder["shuffled_frames"].iloc[0]
    ladders.append(ladder.assign(data=source[animal]))
brainstem = pd.concat(ladders)[["data", "stages", *measures[1:], "shuffled_change"]]
save(brainstem, "brainstem")
percent(brainstem.set_index(["data", "stages"]))

# %%
for name, ladder in brainstem.set_index("stages").groupby("data", sort=False):
    points = 100 * (ladder[measures[1:3]] - ladder.loc["raw features", measures[1:3]].astype(float))
    shuffled, unseen = points["shuffled_frames"], points["unseen_frames"]
    say(
        f"{name}, in points from the raw features on shuffled frames: the pooler {shuffled['pooler']:+.1f}, "
        f"behind the brainstem {shuffled['whole brainstem, pooler']:+.1f}, "
        f"and the mild pooler behind it {shuffled['whole brainstem, mild pooler']:+.1f} "
        f"({unseen['whole brainstem, mild pooler']:+.1f} on unseen recordings)."
    )

# %% [markdown]
# `shuffled_change` is the gain or loss against the raw features, in points, on shuffled frames.
# Read it with the *unseen* columns beside it: compression lifts quiet bands, which hold the site's noise,
# and a code that keeps the site well is rewarded by shuffled frames only.
#
# Where the mild pooler alone does worse than its untrained twin, learning is the culprit. In raw band means
# few bands lie above the frame's mean, so columns that win often disconnect from nearly everything.
#
# ## The default classifier
#
# `dolphinlab classify` describes a whole clip by its spectrum, rhythms, slopes and shapes above its own
# background. Here it is scored per clip on the fixed folds, beside the paper's best front end with a
# vote, and beside the mean and spread of 36 MFCCs in a forest.
#
# BirdNET's figures are quoted, not rerun. It is a network trained beforehand on a very large collection,
# while every other row learns from these few clips alone. Our features were chosen with the three public
# sets in view, so expect a little less on other recordings.

# %%
references = pd.read_csv(DATA / "published" / "species_references.csv").set_index("animal")
rows, heard = [], {}
for animal, clips in sets.items():
    clips, rate_hz = clips.assign(label=clips["species"]), clips["rate_hz"][0]
    heard[animal] = ClipDescriber(rate_hz, random_state=seed).fit_transform(clips["samples"])
    predictions = evaluation.predict_unseen(
        heard[animal], clips["label"], clips["group"], folds=clips["fold"], seed=seed
    )

    mfccs, frames = frame_features(clips, MfccMeans(rate_hz), 1024)
    statistics = pd.DataFrame(mfccs).groupby(frames["file"], sort=False).agg(["mean", "std"]).to_numpy()
    forest = ExtraTreesClassifier(300 if real[animal] else 50, random_state=seed)
    said = cross_val_predict(forest, statistics, clips["label"].to_numpy(), cv=PredefinedSplit(clips["fold"]))

    methods = {
        "gammatone, nearest neighbour, vote": {"accuracy": best.set_index("animal")["unseen_clips"][animal]},
        "MFCC statistics, extra trees": evaluation.accuracy(predictions.assign(label=said)),
        "dolphinlab classify": evaluation.accuracy(predictions),
    }
    if real[animal]:
        methods[references["method"][animal] + ", quoted"] = {"accuracy": references["accuracy"][animal]}
    rows += [{"data": source[animal], "method": method, **score} for method, score in methods.items()]
classifiers = pd.DataFrame(rows)[["data", "method", "accuracy", "low", "high"]]
save(classifiers, "classifier")
percent(classifiers.set_index(["data", "method"]))

# %% [markdown]
# `low` and `high` bound a 95% interval that counts groups, not clips.
#
# ## Does the confidence know what it does not know?
#
# In each fold we hide a different quarter of the species from training, then play the model the fold's
# clips, and noise. The table gives the median confidence, and the share of each kind of clip that would
# pass a threshold of 0.5.

# %%
rng, answers = np.random.default_rng(seed), []
for animal, clips in sets.items():
    rate_hz, names = clips["rate_hz"][0], rng.permutation(clips["species"].unique())
    white = rng.standard_normal((2, rate_hz))
    noises = ClipDescriber(rate_hz, random_state=seed).fit_transform([*white, *white.cumsum(axis=1)])
    for turn, (_, tested) in enumerate(clips.groupby("fold")):
        hidden = names[turn % 4 :: 4]
        rest = clips.drop(tested.index).query("species not in @hidden")
        model = SpeciesClassifier(random_state=seed)
        model.fit(heard[animal][rest.index], rest["species"], rest["group"])
        unseen = heard[animal][tested.index]
        answer = pd.DataFrame(
            {"label": model.predict(unseen), "confidence": model.confidence(unseen)}, tested.index
        )
        case = np.where(
            answer["label"] == tested["species"], "learned, named rightly", "learned, named wrongly"
        )
        answer["case"] = np.where(tested["species"].isin(model.classes_), case, "species not learned")
        for_noise = pd.DataFrame({"confidence": model.confidence(noises), "case": "noise"})
        answers.append(pd.concat([answer, for_noise]).assign(data=source[animal]))
confidence = (
    pd.concat(answers)
    .groupby(["data", "case"])["confidence"]
    .agg(clips="size", median_confidence="median", share_passing=lambda values: (values >= 0.5).mean())
)
save(confidence.reset_index(), "confidence")
confidence.round(2)
