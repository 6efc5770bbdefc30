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
import warnings
from dataclasses import replace
from importlib.util import find_spec
from itertools import product, repeat
from pathlib import Path

import librosa
import numpy as np
import pandas as pd
from IPython.display import display
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.cluster import HDBSCAN
from sklearn.metrics import roc_auc_score

from dolphinlab import Settings, Study
from dolphinlab.datasets import wants_public
from dolphinlab.datasets.lessons import Material, material
from dolphinlab.datasets.public import SetUnavailable, public_set
from dolphinlab.discovery import scoring
from dolphinlab.discovery.calls import CLICKS, broad
from dolphinlab.discovery.calls.envelope import envelope
from dolphinlab.discovery.calls.evidence import weigh
from dolphinlab.discovery.calltypes import grouping, learn_catalogue
from dolphinlab.discovery.patterns import all_pairs
from dolphinlab.discovery.result_tables import calls_table
from dolphinlab.discovery.sound import background, power_ratio, spectrogram
from dolphinlab.files.audio import find_audio, read_audio
from dolphinlab.files.tables import write_table
from dolphinlab.views.showing import show_table
from dolphinlab.views.style import COLOURS, figure
from dolphinlab.views.widgets import say

use_public = wants_public(data)

logging.getLogger("dolphinlab").setLevel("ERROR")
BOX = ["file", "onset_s", "offset_s"]


def save(name, frame):
    write_table(frame.round(3), Path(tables) / f"call_types_{name}.csv")
    return frame.round(3)


def public(name):
    """A public set's folder, or None where it is not asked for or not at hand."""
    try:
        return public_set(name) if use_public else None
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
    ("zebra-r402", "real", "songbird"),
    ("canary", "real", "songbird"),
]:
    if folder := public(name):
        sets[f"{name} ({nature})"] = Material(name, folder, find_audio(folder), preset, truth_of(folder))

# %% [markdown]
# ## Scores
#
# `discover` gets the audio and a preset. It is told neither where the calls lie nor how many types there
# are. (The orca files hold one call each, so there is nothing to detect, and no F1.)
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


rows, studies = [], {}
for name, one in sets.items():
    simulated = name.startswith("simulated")
    studies[name] = Study.discover(one.paths, Settings(preset=one.preset, clips=one.clips, seed=seed))
    for each in range(seed, seed + (1 if simulated else 5)):
        study = studies[name].redo(seed=each)
        rows.append(
            {"data": name, "seed": each}
            | scoring.score(one.truth, study.calls)
            | ({"f1": np.nan} if one.clips else {})
            | {"types": len(study.types), "true_types": one.truth["label"].nunique()}
            | {"confidence_auc": confidence_auc(one.truth, study.calls)}
            | {"patterns": study.patterns["type"].nunique()}
            | {"homogeneity": scoring.homogeneity(one.truth, study.patterns)}
        )
seeds = save("seeds", pd.DataFrame(rows)).drop(columns="seed").groupby("data", sort=False)

# %% [markdown]
# ## Beside the usual recipe
#
# The field's usual recipe needs the true boundaries. It takes each call as 32 mel bands over their
# background and 32 frames, maps the calls with UMAP, and clusters the map with HDBSCAN. We give it the best
# of 24 settings: padded or stretched, with or without each frame's median, and six ways to cluster. Like
# for like, `discover` gets the same boundaries as `calls`, without their labels, and its default settings.
#
# The peers come with the `dev` extra, and run on the public sets.


# %%
def mel_images(one):
    """Each true call as [band, frame], in decibels over its recording's background."""
    images, scales = {}, one.scales
    for file, rows in one.truth.groupby("file"):
        samples, rate_hz = read_audio(one.paths[file])
        hop, size = round(scales.hop_s * rate_hz), round(scales.window_s * rate_hz)
        band = {"fmin": scales.low_hz, "fmax": min(scales.high_hz, rate_hz / 2)}
        power = librosa.feature.melspectrogram(
            y=samples, sr=rate_hz, n_fft=size, hop_length=hop, n_mels=32, **band
        )
        level_db = librosa.power_to_db(power, top_db=None)
        level_db = np.maximum(level_db - np.quantile(level_db, 0.2, axis=1, keepdims=True), 0)
        for row in rows.itertuples():
            images[row.Index] = level_db[
                :, int(row.onset_s * rate_hz / hop) : int(row.offset_s * rate_hz / hop) + 1
            ]
    return [images[row] for row in one.truth.index]


def as_vector(image, frames, without_median):
    """Padded to `frames`, then resampled to 32."""
    image = np.maximum(image - without_median * np.median(image, axis=0), 0)
    image = np.pad(image, ((0, 0), (0, max(0, frames - image.shape[1]))))
    return np.array(
        [np.interp(np.linspace(0, len(band) - 1, 32), range(len(band)), band) for band in image]
    ).ravel()


def named(groups):
    return np.where(groups < 0, "", groups.astype(str))


def usual_recipe(one):
    from umap import UMAP

    images, labels, found = mel_images(one), one.truth["label"].to_numpy(str), []
    for frames, without_median in product((0, max(image.shape[1] for image in images)), (False, True)):
        vectors = np.array([as_vector(image, frames, without_median) for image in images])
        places = UMAP(metric="cosine", min_dist=0, random_state=seed).fit_transform(vectors)
        for least, way in product((3, 8, 20), ("eom", "leaf")):
            groups = HDBSCAN(min_cluster_size=least, cluster_selection_method=way).fit_predict(places)
            found.append(scoring.agreement(labels, named(groups))["ari"])
    return max(found)


def on_true_boundaries(name, one):
    settings = studies[name].settings
    study = studies[name] if one.clips else Study.discover(one.paths, settings, calls=one.truth[BOX])
    return scoring.score(one.truth, study.calls)["ari"]


scores = seeds.median()
scores.insert(2, "ari_low", seeds["ari"].min())
scores.insert(3, "ari_high", seeds["ari"].max())
scores.insert(4, "true_boundaries_ari", [on_true_boundaries(name, one) for name, one in sets.items()])
with warnings.catch_warnings(action="ignore"):  # the peers' own
    wanted = [find_spec("umap") and not name.startswith("simulated") for name in sets]
    usual = [usual_recipe(one) if run else np.nan for one, run in zip(sets.values(), wanted)]
scores.insert(5, "usual_recipe_ari", usual)
show_table(save("scores", scores.reset_index()))

# %% [markdown]
# ## Beside ARTwarp
#
# ARTwarp groups traced contours, so both get the true contours of `choruses`: 418 real whistle shapes, of
# which 192 have a type. ARTwarp (artwarp-py) is run at three vigilances, and ours at its defaults.

# %%
if (folder := public("choruses")) and find_spec("artwarp"):
    from artwarp import ARTwarp

    points = pd.read_csv(folder / "contours.csv")
    whistles = points.groupby(["file", "id"], sort=False)
    labels = whistles["label"].first()
    calls = Study.discover(points.drop(columns="label"), Settings(seed=seed)).calls
    types = {"dolphinlab": calls.set_index(calls["contour_id"].astype(int))["type"][whistles["id"].first()]}
    for vigilance in (88, 92, 96):
        network = ARTwarp(vigilance=vigilance, max_categories=len(labels), random_seed=seed, verbose=False)
        groups = network.fit([own["frequency_hz"].to_numpy()[::2] for _, own in whistles]).categories
        types[f"artwarp-py, vigilance {vigilance}"] = named(np.nan_to_num(groups, nan=-1).astype(int))
    known = labels.notna().to_numpy()
    rows = [
        {"data": "true contours of choruses (semi-synthetic)", "method": method}
        | {"ari": scoring.agreement(labels[known].to_numpy(str), np.asarray(own, str)[known])["ari"]}
        for method, own in types.items()
    ]
    show_table(save("contours", pd.DataFrame(rows)))

# %% [markdown]
# ## With five examples of each type
#
# Five marked calls of each type, drawn at random, go in as `examples`. *Named* is the share of all other
# marked calls that get their own label as their type, so a call that is missed counts as wrong.
# *Cross-validated* is what the report would have promised from the examples alone.

# %%
rows = []
for name, one in sets.items():
    if not one.clips:
        examples = one.truth.sample(frac=1, random_state=seed).groupby("label").head(5)
        others = one.truth.drop(examples.index)
        study = Study.discover(one.paths, studies[name].settings, examples=examples[[*BOX, "label"]])
        right = scoring.types_found(others, study.calls) == others["label"]
        found = scoring.match(others, study.calls) >= 0
        rows.append(
            {"data": name, "named": right.mean(), "named_if_found": right[found].mean()}
            | {"cross_validated": study.types["name_accuracy"].mean()}
        )
show_table(save("names", pd.DataFrame(rows)))

# %% [markdown]
# ## Small studies
#
# With few calls, alike types can merge. That should at least show in the confidence. We group random samples
# of the matched calls, ten of each size. A call is *wrong* if its type mostly has another label, and *sure*
# if its confidence is over 0.8.

# %%
rows, rng = [], np.random.default_rng(seed)
for name, one in sets.items():
    study, places = studies[name], scoring.match(one.truth, studies[name].calls)
    voiced = (places >= 0) & (study.calls["kind"].to_numpy()[places] != "clicks")
    labels, described = one.truth["label"].to_numpy(str)[voiced], study.descriptions[places[voiced]]
    for size in np.repeat([size for size in (25, 50, 100, 200) if size <= len(labels)], 10):
        chosen = rng.choice(len(labels), size, replace=False)
        catalogue = learn_catalogue(
            described[chosen], chosen.astype(str), clean=study.repertoire.draws_whistles
        )
        types, confidence = catalogue.assign(described[chosen])
        usual = pd.Series(labels[chosen]).groupby(types).transform(lambda own: own.mode()[0])
        wrong = (usual != labels[chosen]).to_numpy() & (types != "")
        rows.append(
            {"data": name, "calls": size, "ari": scoring.agreement(labels[chosen], types)["ari"]}
            | {"wrong": wrong.mean(), "wrong_and_sure": (wrong & (confidence > 0.8)).mean()}
        )
show_table(save("small", pd.DataFrame(rows).groupby(["data", "calls"], as_index=False, sort=False).mean()))

# %% [markdown]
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


def groupings(repertoire, calls, full, true_types):
    yield "the whole method", grouping.group(full)
    for cue in repertoire.weights:
        less = distances(without(repertoire, cue), calls)
        yield f"without the {cue} cue", grouping.group(less * (np.median(full) / np.median(less)))
    lower = grouping.TERMS.limit - grouping.TERMS.discount
    yield "without neighbour links", grouping.group(full, discount=0, limit=lower)
    yield "without tightness", grouping.group(full, tightness=0)
    yield "without looking for gaps", grouping.group(full, wall=0, bridge=0)
    tree = linkage(squareform(full, checks=False), "average")
    yield "average linkage, told the number of types", fcluster(tree, true_types, "maxclust")


rows, matched = [], {}
for name, one in sets.items():
    calls, found = [], []
    for file, recording in one.recordings.items():
        voiced = np.flatnonzero(recording.survey.calls["kind"] != CLICKS)
        calls += zip(repeat(recording), voiced, recording.excerpts(recording.spans()[voiced], one.scales))
        found.append(calls_table(recording.survey.calls[voiced], one.scales, files=file))
    places = np.arange(len(calls)) if one.clips else scoring.match(one.truth, pd.concat(found))
    truth = one.truth.set_index("file").loc[list(one.paths)] if one.clips else one.truth
    labels, places = truth["label"].to_numpy(str)[places >= 0], places[places >= 0]
    full = distances(studies[name].repertoire, calls)
    matched[name] = full, labels, places
    for variant, groups in groupings(studies[name].repertoire, calls, full, len(set(labels))):
        rows.append(
            {"data": name, "method": variant, "ari": scoring.agreement(labels, named(groups)[places])["ari"]}
        )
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
show_table(wide.reset_index())

# %% [markdown]
# ## Leaving one set out
#
# The data set where a call ends and where merging stops, but by rules that have constants of their own.
# Would these hold for an animal that had no say in them? For each set, we take from a grid the constants
# that do best on the other sets, and score them on the one left out. The rules themselves were designed with
# all these sets in view, so this still flatters them somewhat.
#
# The ends of calls are scored by detection F1, for the animals with one voice, and the grouping by its ARI.


# %%
def left_out(grid_scores):
    """From [constants, set]: each set's score under the constants that are best for the others."""
    chosen = {name: grid_scores.drop(columns=name).mean(axis=1).idxmax() for name in grid_scores}
    return pd.Series({name: grid_scores[name][best] for name, best in chosen.items()})


def ends_f1(one, gap_shares):
    found = {share: [] for share in gap_shares}
    for file, path in one.paths.items():
        power = spectrogram(*read_audio(path), one.scales)
        noise = background(power)
        evidence, envelope_db = weigh(power_ratio(power, noise), one.scales), envelope(power.values, noise)
        for share, spans in found.items():
            for start, stop, score in broad.syllables(
                evidence, envelope_db, [], one.scales, 0, gap_share=share
            ):
                if score >= 0.5 and not broad.rustles(evidence.ratio[start:stop], one.scales):
                    spans.append((file, start * one.scales.hop_s, stop * one.scales.hop_s))
    tables = {share: pd.DataFrame(spans, columns=BOX).assign(type="") for share, spans in found.items()}
    return {share: scoring.score(one.truth, table)["f1"] for share, table in tables.items()}


def grid_ari(full, labels, places):
    grid = product((3.85, 4.05, 4.25), (0.45, 0.53, 0.6), (15, 30))
    groups = {key: grouping.group(full, limit=key[0], even_gap=key[1], bridge=key[2]) for key in grid}
    return {str(key): scoring.agreement(labels, named(own)[places])["ari"] for key, own in groups.items()}


if len(sets) > 2:
    birds = {name: one for name, one in sets.items() if one.preset == "songbird"}
    ends = pd.DataFrame({name: ends_f1(one, (0.2, 0.35, 0.5, 0.65, 0.8)) for name, one in birds.items()})
    merging = pd.DataFrame({name: grid_ari(*own) for name, own in matched.items()})
    checks = {"ari_left_out": left_out(merging), "ari_at_best": merging.max()}
    checks |= {"f1_left_out": left_out(ends) if len(birds) > 1 else np.nan, "f1_at_best": ends.max()}
    show_table(save("left_out", pd.DataFrame(checks, merging.columns).reset_index(names="data")))
