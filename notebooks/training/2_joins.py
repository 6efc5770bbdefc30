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
# # Training the judge of joins
#
# This notebook makes `joins.onnx`, which gives the chance that one piece of line continues another. It
# learns from the pieces that the map finds in fresh simulated scenes, so it follows any change to the map.

# %% tags=["parameters"]
data = "simulated"  # it never learns from anything else
scenes = 1600  # of 7.68 s each
steps = 10_000
seed = 0
out = ""  # the folder for the weights; by default, the package's own

# %%
from pathlib import Path

import numpy as np
import torch
from numba import njit
from torch import nn

from dolphinlab.datasets import wants_public
from dolphinlab.datasets.choruses import chorus
from dolphinlab.datasets.sounds import RATE_HZ
from dolphinlab.datasets.voices import log_uniform
from dolphinlab.discovery.calls.joins import CUES, bridge, possible_joins
from dolphinlab.discovery.calls.linking import ROUNDS, one_round
from dolphinlab.discovery.calls.pieces import find_pieces
from dolphinlab.discovery.calls.whistle_map import WEIGHTS, WhistleMap, whistle_map
from dolphinlab.discovery.sound.scales import PRESETS
from dolphinlab.discovery.sound.spectrogram import background, power_ratio, spectrogram
from dolphinlab.progress import progress
from dolphinlab.threads import in_threads

if wants_public(data):
    print("This notebook has simulated data only.")

scales = PRESETS["dolphin"]
FRAMES, FIRST_BIN = 1536, scales.bins.start
rng = np.random.default_rng([seed, 1])  # other scenes than the map learned from
torch.manual_seed(seed)


def mapped(rng):
    """A scene's power over background, its map, and its true lines as [whistle, frame]."""
    scene = chorus(FRAMES * scales.hop_s, rng, whistles_per_s=log_uniform(0.3, 3, rng))
    power = spectrogram(scene.samples, RATE_HZ, scales)
    ratio = power_ratio(power, background(power))
    lines_hz = [
        np.interp(power.times_s, points["time_s"], points["frequency_hz"], np.nan, np.nan)
        for _, points in scene.contours.groupby("id")
    ]
    truth = np.array([*lines_hz, np.full(FRAMES, np.nan)]) * scales.window_s - FIRST_BIN
    return ratio, [layer.astype(np.float16) for layer in whistle_map(ratio, FIRST_BIN)], truth


material = list(progress(in_threads(mapped, rng.spawn(scenes)), "Mapping", scenes))

# %% [markdown]
# ## Which joins are right
#
# A point lies on a whistle if it is within 400 Hz of it, or within two frames where that is steep. Each end
# of a line belongs to the whistle that it lies on best. A join is right if both ends belong to the same
# whistle, and if it costs nothing: its bridge must not cut a corner that other pieces have traced, and
# what it drops of two overlapping lines must not be another whistle.


# %%
END, TRIFLE = 24, 6  # frames


@njit
def closeness(truth, start, bins):
    """For each whistle, about how many of these points lie on it."""
    near = np.zeros(len(truth))
    for whistle, true_bins in enumerate(truth):
        for frame in range(start, start + len(bins)):
            steepness = abs(true_bins[min(frame + 1, FRAMES - 1)] - true_bins[frame])
            away = abs(true_bins[frame] - bins[frame - start]) / (4 + (2 * steepness if steepness > 0 else 0))
            if away < 1:
                near[whistle] += 1 - away**2
    return near


@njit
def owner(truth, start, bins):
    near = closeness(truth, start, bins)
    return near.argmax() if near.max() > 0.35 * len(bins) else -1


@njit
def right_joins(truth, starts, edges, bins, joins):
    stops, right = starts + np.diff(edges), np.zeros(len(joins), np.bool_)
    owners = np.array([owner(truth, starts[i], bins[edges[i] : edges[i + 1]]) for i in range(len(starts))])
    for row, (i, j, frame) in enumerate(joins):
        a, b = bins[edges[i] : edges[i + 1]], bins[edges[j] : edges[j + 1]]
        tail, head, gap = (
            a[: frame - starts[i]][-END:],
            b[frame - starts[j] :][:END],
            max(0, frame - stops[i]),
        )
        whistle = owner(truth, frame, head)
        if whistle < 0 or whistle != owner(truth, frame - gap - len(tail), tail):
            continue
        skipped = (stops - starts)[(owners == whistle) & (starts >= stops[i]) & (stops <= starts[j])].sum()
        astray = gap - closeness(truth, stops[i], bridge(tail, head, gap))[whistle]
        dropped = closeness(truth, frame, a[frame - starts[i] :]) + closeness(
            truth, starts[j], b[: frame - starts[j]]
        )
        right[row] = min(skipped, astray) < TRIFLE / 2 and dropped.max() - dropped[whistle] < TRIFLE
    return right


# %% [markdown]
# ## Learning
#
# The judge will meet lines that it has joined itself. So a first judge learns from bare pieces, and a second
# from every round of linking as the first would do it. A join of two long lines has more at stake than one
# of two scraps.


# %%
def experience(material, judge, rounds):
    cues, answers, stakes = [], [], []
    for ratio, layers, truth in progress(material, "Linking"):
        seen = WhistleMap(*(layer.astype(np.float32) for layer in layers))
        lines = find_pieces(seen)
        for needed in rounds:
            joins, own = possible_joins(lines, seen, ratio, FIRST_BIN)
            if not len(joins):
                break
            cues.append(own)
            answers.append(right_joins(truth, *lines, joins))
            stakes.append(np.sqrt(np.diff(lines.edges)[joins[:, :2]].min(axis=1).clip(0, 40)))
            if judge:
                chances = judge(torch.from_numpy(own)).detach().numpy()[:, 0]
                lines = one_round(lines, joins, chances, needed)
    return [torch.from_numpy(np.concatenate(part, dtype="f")) for part in (cues, answers, stakes)]


def learn(cues, answers, stakes, steps):
    layers = [nn.BatchNorm1d(CUES), nn.Linear(CUES, 96), nn.ReLU(), nn.Dropout(0.1)]
    model = nn.Sequential(*layers, nn.Linear(96, 48), nn.ReLU(), nn.Linear(48, 1))
    adam = torch.optim.AdamW(model.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(adam, 0.005, total_steps=steps)
    for _ in range(steps):
        rows = torch.randint(len(cues), (1024,))
        adam.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(
            model(cues[rows])[:, 0], answers[rows], stakes[rows]
        ).backward()
        adam.step()
        schedule.step()
    return nn.Sequential(model, nn.Sigmoid()).eval()


held_out, taught = material[: scenes // 20], material[scenes // 20 :]
judge = learn(*experience(taught[: scenes // 4], None, ROUNDS[:1]), steps // 4)
judge = learn(*experience(taught, judge, ROUNDS), steps)

cues, answers, _ = experience(held_out, judge, ROUNDS[:1])
chosen = judge(cues)[:, 0] > 0.5
print(f"Of the joins that it makes in new scenes, {answers[chosen].mean():.1%} are right.")
print(f"It makes {chosen[answers > 0].float().mean():.1%} of the right ones.")

# %%
torch.onnx.export(
    judge,
    (cues,),
    Path(out or WEIGHTS) / "joins.onnx",
    input_names=["cues"],
    dynamic_axes={"cues": {0: "joins"}},
    opset_version=17,
    dynamo=False,
)
