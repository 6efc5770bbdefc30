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
# # Training the whistle map
#
# This notebook makes `map.onnx`, the network that marks where whistles' fundamentals are. It learns from
# the simulator alone, so every real recording stays a test. It needs the `train` extra; `make whistle-map`
# installs that, and runs this notebook and the next. Change the simulator or the network, and run both again.

# %% tags=["parameters"]
data = "simulated"  # it never learns from anything else
scenes = 3600  # of 7.68 s each
steps = 20_000
seed = 0
out = ""  # the folder for the weights; by default, the package's own

# %%
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, interpolate, pixel_shuffle, smooth_l1_loss

from dolphinlab.datasets import wants_public
from dolphinlab.datasets.choruses import chorus
from dolphinlab.datasets.sounds import RATE_HZ
from dolphinlab.discovery.calls.whistle_map import KIN, WEIGHTS, picture
from dolphinlab.discovery.sound.scales import PRESETS
from dolphinlab.discovery.sound.spectrogram import Spectrogram, background, power_ratio, spectrogram
from dolphinlab.progress import progress

if wants_public(data):
    print("This notebook has simulated data only.")

scales = PRESETS["dolphin"]
FRAMES, BINS, FIRST_BIN = 1536, len(scales.bins), scales.bins.start
WIDTH = picture(np.ones((1, BINS)), FIRST_BIN).shape[2]

# %% [markdown]
# ## Questions and answers
#
# The question is a scene's power over its background, just as `discover` computes it. A short file has a
# poorer background, so some scenes are cut up first.
#
# The answer has five layers. The *line* is a bump around the true frequency in each frame, wider where the
# whistle is steep. Under it lies the *slope*. A spot marks each *start* and each *end*, and a box each burst
# pulse. All are kept as bytes, to fit in memory.


# %%
def heard(samples, rng):
    power = spectrogram(samples, RATE_HZ, scales).values
    files = [Spectrogram(part, scales) for part in np.split(power, rng.choice([1, 1, 1, 1, 1, 3, 6]))]
    return np.concatenate([power_ratio(file, background(file)) for file in files])


def spot(layer, frame, bin_):
    rows, columns = (2 * np.arange(size) + 0.5 for size in layer.shape)
    bump = np.outer(np.exp(-0.5 * ((rows - frame) / 2.5) ** 2), np.exp(-0.5 * ((columns - bin_) / 3) ** 2))
    np.maximum(layer, bump, out=layer)


def answers(scene):
    fine, coarse = (
        np.zeros((2, FRAMES, WIDTH), np.float32),
        np.zeros((3, FRAMES // 2, WIDTH // 2), np.float32),
    )
    for _, points in scene.contours.groupby("id"):
        at = points["time_s"].to_numpy() / scales.hop_s - 0.5
        bins = points["frequency_hz"].to_numpy() * scales.window_s - FIRST_BIN
        frames = np.arange(max(0, np.ceil(at[0])), min(at[-1], FRAMES)).astype(int)
        slopes = np.interp(frames + 0.5, at, bins) - np.interp(frames - 0.5, at, bins)
        away = np.arange(WIDTH) - np.interp(frames, at, bins)[:, None]
        bump = np.exp(-0.5 * away**2 / (0.9**2 + (0.4 * slopes[:, None]) ** 2))
        fine[1, frames] = np.where(bump > fine[0, frames], np.arcsinh(slopes)[:, None], fine[1, frames])
        fine[0, frames] = np.maximum(fine[0, frames], bump)
        if at[0] > 0:
            spot(coarse[0], at[0], bins[0])
        if at[-1] < FRAMES - 1:
            spot(coarse[1], at[-1], bins[-1])
    for burst in scene.bursts.itertuples():
        start, stop = (max(0, scales.frames(time_s / 2)) for time_s in (burst.onset_s, burst.offset_s))
        low, high = (
            max(0, round((hz * scales.window_s - FIRST_BIN) / 2)) for hz in (burst.low_hz, burst.high_hz)
        )
        coarse[2, start:stop, low : high + 1] = 1
    return fine, coarse


def example(rng):
    scene = chorus(FRAMES * scales.hop_s, rng)
    ratio, (fine, coarse) = heard(scene.samples, rng), answers(scene)
    # Nobody can be asked for a line that the recorder has filtered away.
    fine[0, :, :BINS] *= (np.median(ratio, axis=0) > 0.1) | (ratio > 1)
    fine[0, :, BINS:] = 0
    fine[1] /= 5
    level = (16 * np.log1p(ratio)).round().clip(0, 255).astype(np.uint8)
    return level, (127 * fine).round().astype(np.int8), (127 * coarse).round().astype(np.int8)


rng = np.random.default_rng(seed)
examples = joblib.Parallel(-1)(map(joblib.delayed(example), rng.spawn(scenes)))

# %% [markdown]
# ## The network
#
# A U-Net: the picture is halved four times, so that the deepest layers see over half a second, and on the way
# back up each level adds what it saw itself. Nothing runs at full size, which is what makes it quick. The
# last layer gives four values for each of its cells, one for each cell of the spectrogram under it.


# %%
def layer(inputs, outputs, size=3, stride=1, dilation=1):
    padding = (dilation * (size - 1) + 1 - stride + size % 2) // 2
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList(
            [
                nn.Sequential(layer(len(KIN), 16, size=4, stride=2), layer(16, 16)),
                nn.Sequential(layer(16, 32, stride=2), layer(32, 32)),
                nn.Sequential(layer(32, 48, stride=2), layer(48, 48)),
                nn.Sequential(layer(48, 64, stride=2), layer(64, 64), layer(64, 64, dilation=2)),
            ]
        )
        self.narrow = nn.ModuleList(nn.Conv2d(wide, slim, 1) for wide, slim in ((64, 48), (48, 32), (32, 16)))
        self.up = nn.ModuleList([layer(48, 48), layer(32, 32), layer(16, 24)])
        self.head = nn.Conv2d(24, 2 * 4 + 3, 1)
        self.head.bias.data = torch.tensor([-4.0] * 4 + [0.0] * 4 + [-6.0, -6.0, -3.0])

    def forward(self, x):
        levels = []
        for down in self.down:
            x = down(x)
            levels.append(x)
        for narrow, up, level in zip(self.narrow, self.up, levels[-2::-1]):
            x = up(level + interpolate(narrow(x), scale_factor=2))
        x = self.head(x)
        return pixel_shuffle(x[:, :8], 2), x[:, 8:]


torch.manual_seed(seed)
model = UNet().to(memory_format=torch.channels_last)
sum(weights.numel() for weights in model.parameters())

# %% [markdown]
# ## Learning
#
# Each step takes eight stretches of 0.64 s. The cells of a line are few, and starts and ends fewer still, so
# their layers count for more. The slope counts only under a line.

# %%
BATCH, STRETCH = 8, 128


def batch():
    pictures, fines, coarses = [], [], []
    for index, start in zip(
        rng.integers(scenes, size=BATCH), rng.integers((FRAMES - STRETCH) // 2, size=BATCH)
    ):
        level, fine, coarse = examples[index]
        ratio = np.expm1(level[2 * start :][:STRETCH] / np.float32(16)) * np.float32(rng.lognormal(0, 0.2))
        pictures.append(picture(ratio, FIRST_BIN))
        fines.append(fine[:, 2 * start :][:, :STRETCH])
        coarses.append(coarse[:, start:][:, : STRETCH // 2])
    pictures, fines, coarses = (torch.from_numpy(np.stack(part)) for part in (pictures, fines, coarses))
    return pictures.contiguous(memory_format=torch.channels_last), fines / 127, coarses / 127


def losses(pictures, true_fine, true_coarse):
    fine, coarse = model(pictures)
    on_line = true_fine[:, 0] > 0.4
    return {
        "line": 10 * binary_cross_entropy_with_logits(fine[:, 0], true_fine[:, 0]),
        "slope": 2
        * smooth_l1_loss(fine[:, 1][on_line], 5 * true_fine[:, 1][on_line], beta=0.1, reduction="sum")
        / on_line.numel(),
        "ends": 15 * binary_cross_entropy_with_logits(coarse[:, :2], true_coarse[:, :2]),
        "pulsed": 0.7 * binary_cross_entropy_with_logits(coarse[:, 2], true_coarse[:, 2]),
    }


# %% [markdown]
# The convolutions learn by the Muon rule: take the gradient's momentum as a matrix, and set all its singular
# values to 1, so that every direction moves at one pace. The few other weights learn by Adam.


# %%
def evened(gradient):
    matrix = gradient.flatten(1)
    squares, axes = torch.linalg.eigh(matrix @ matrix.T)
    scaled = axes * (squares.clamp(min=0) + 1e-6 * squares[-1] + 1e-20).rsqrt()
    return (scaled @ axes.T @ matrix).view(gradient.shape)


kernels = [weights for weights in model.parameters() if weights.ndim == 4 and weights.shape[2] > 1]
momenta = [torch.zeros_like(weights) for weights in kernels]
adam = torch.optim.Adam([w for w in model.parameters() if not any(w is kernel for kernel in kernels)])
history = []
for step in progress(range(steps), "Learning"):
    pace = min(1, (step + 1) / 100, (1 - step / steps) / 0.7)
    model.zero_grad()
    loss = losses(*batch())
    sum(loss.values()).backward()
    adam.param_groups[0]["lr"] = 0.005 * pace
    adam.step()
    with torch.no_grad():
        for weights, momentum in zip(kernels, momenta):
            momentum.lerp_(weights.grad, 0.1)
            weights -= 0.015 * pace * (evened(weights.grad.lerp(momentum, 0.9)) + 0.02 * weights)
    history.append({name: value.item() for name, value in loss.items()})

pd.DataFrame(history).rolling(max(1, steps // 50)).mean().plot(logy=True, xlabel="step", ylabel="loss")

# %% [markdown]
# ## Saving
#
# ONNX holds the network as plain data, which onnxruntime runs without torch.

# %%
sizes = {2: "frames", 3: "bins"}
torch.onnx.export(
    model.eval(),
    (batch()[0][:1].contiguous(),),
    Path(out or WEIGHTS) / "map.onnx",
    input_names=["picture"],
    output_names=["fine", "coarse"],
    dynamic_axes={"picture": sizes, "fine": sizes, "coarse": {2: "half_frames", 3: "half_bins"}},
    opset_version=17,
    dynamo=False,
)
