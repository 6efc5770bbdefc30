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
scenes = 1500  # of 7.68 s each
steps = 6000
seed = 0
out = ""  # the folder for the weights; by default, the package's own

# %%
from pathlib import Path

import numpy as np
import torch
from torch import nn

from dolphinlab.datasets.choruses import chorus
from dolphinlab.datasets.sounds import RATE_HZ
from dolphinlab.discovery.calls import linking
from dolphinlab.discovery.calls.pieces import Lines, find_pieces
from dolphinlab.discovery.calls.whistle_map import WEIGHTS, WhistleMap, whistle_map
from dolphinlab.discovery.sound.scales import PRESETS
from dolphinlab.discovery.sound.spectrogram import background, power_ratio, spectrogram
from dolphinlab.progress import progress
from dolphinlab.threads import in_threads

scales = PRESETS["dolphin"]
FRAMES, FIRST_BIN = 1536, scales.bins.start
rng = np.random.default_rng([seed, 1])  # other scenes than the map learned from
torch.manual_seed(seed)


def mapped(rng):
    """A scene's power over background, its map, and its true lines as [whistle, frame]."""
    scene = chorus(FRAMES * scales.hop_s, rng)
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
# A point lies on a whistle if it is within 250 Hz of it, or within a frame and a half where that is steep.
# Each end of a line belongs to the whistle that it lies on best. A join is right if both ends belong to the
# same whistle, and if it skips no other piece of that whistle unless its bridge lies on the whistle too.


# %%
def closeness(truth, start, bins):
    """[whistle, point]: 1 right on the whistle, and 0 from the edge of the tolerance on."""
    true_bins = truth[:, start : start + len(bins)]
    steepness = np.abs(truth[:, start + 1 : start + len(bins) + 1] - true_bins[:, : FRAMES - start - 1])
    tolerance = np.full(true_bins.shape, 2.5)
    tolerance[:, : steepness.shape[1]] += 1.5 * np.nan_to_num(steepness)
    return np.nan_to_num(1 - ((true_bins - bins) / tolerance) ** 2).clip(0)


def owner(near):
    return near.mean(axis=1).argmax() if near.mean(axis=1).max() > 0.3 else -1


def right_joins(lines, pairs, truth):
    points, stops = [bins for _, bins in lines.each()], lines.stops
    near = [closeness(truth, start, bins) for start, bins in lines.each()]
    heads, tails = (np.array([owner(one[:, end]) for one in near]) for end in (np.s_[:24], np.s_[-24:]))
    right = (tails[pairs[:, 0]] == heads[pairs[:, 1]]) & (tails[pairs[:, 0]] >= 0)
    for row in np.flatnonzero(right):
        a, b = pairs[row]
        gap = lines.starts[b] - stops[a]
        if gap > 0 and ((heads == heads[b]) & (lines.starts >= stops[a]) & (stops <= lines.starts[b])).any():
            right[row] = (
                closeness(truth, stops[a], linking.bridge(points[a], points[b], gap))[heads[b]] > 0
            ).mean() > 0.8
    return right


# %% [markdown]
# ## Learning
#
# The judge will meet lines that it has joined itself. So a first judge learns from bare pieces, and a second
# from every round of linking as the first would do it.


# %%
def experience(material, judge, rounds):
    cues, answers = [], []
    for ratio, layers, truth in progress(material, "Linking"):
        seen = WhistleMap(*(layer.astype(np.float32) for layer in layers))
        lines = find_pieces(seen)
        for needed in rounds:
            pairs, own = linking.possible_joins(lines, seen, ratio, FIRST_BIN)
            if not len(pairs):
                break
            cues.append(own)
            answers.append(right_joins(lines, pairs, truth))
            if judge:
                chances = judge(torch.from_numpy(own)).detach().numpy()[:, 0]
                lines = Lines(
                    *linking.joined(*lines, linking.assign(pairs, chances, len(lines.starts), needed))
                )
    return torch.from_numpy(np.concatenate(cues)), torch.from_numpy(np.concatenate(answers)).float()


def learn(cues, answers, steps):
    layers = [nn.BatchNorm1d(linking.CUES), nn.Linear(linking.CUES, 96), nn.ReLU(), nn.Dropout(0.1)]
    model = nn.Sequential(*layers, nn.Linear(96, 48), nn.ReLU(), nn.Linear(48, 1))
    adam = torch.optim.AdamW(model.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(adam, 0.005, total_steps=steps)
    for _ in range(steps):
        rows = torch.randint(len(cues), (1024,))
        adam.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(model(cues[rows])[:, 0], answers[rows]).backward()
        adam.step()
        schedule.step()
    return nn.Sequential(model, nn.Sigmoid()).eval()


held_out, taught = material[: scenes // 20], material[scenes // 20 :]
judge = learn(*experience(taught[: scenes // 4], None, linking.ROUNDS[:1]), steps // 4)
judge = learn(*experience(taught, judge, linking.ROUNDS[1::2]), steps)

cues, answers = experience(held_out, judge, linking.ROUNDS[:1])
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
