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
# # 1. Sounds: how do you look at a whistle?
#
# Turn a recording into a picture in hertz and seconds, lose nothing on the way in, and take the sea out
# of it.

# %% tags=["parameters"]
data = "simulated"  # or "public"
seed = 0

# %%
from dataclasses import replace

import librosa
import numpy as np
import pandas as pd

from dolphinlab.datasets import sounds
from dolphinlab.datasets.lessons import material
from dolphinlab.discovery.sound.scales import PRESETS, choose_scales
from dolphinlab.discovery.sound.spectrogram import above_background, background, decibels, spectrogram
from dolphinlab.files.audio import read_audio
from dolphinlab.views.exercises import check
from dolphinlab.views.sound_plots import annotated, draw_spectrogram
from dolphinlab.views.style import COLOURS, figure
from dolphinlab.views.widgets import explore, listen, say

rng = np.random.default_rng(seed)

# %% [markdown]
# ## A recording is a list of numbers
#
# A hydrophone measures pressure many thousand times a second. Each measurement is a *sample*, and their
# number per second is the *sample rate*. The default recordings in these lessons are simulated, so they
# need no download and we know every call in them. Set `data = "public"` above for wild dolphins.

# %%
study = material(data, seed, files=4)
path, scales = study.paths[study.busiest], study.scales
samples, rate_hz = read_audio(path)
say(f"{path.name}, from {study.source}: {len(samples):,} samples at {rate_hz:,} Hz.")
listen(samples, rate_hz)

# %% [markdown]
# ## The obvious approach: plot the numbers
#
# There are whistles in this recording. Try to count them, and to say which are alike.

# %%
blocks = samples[: len(samples) // 240 * 240].reshape(-1, 240) - samples.mean()  # a recorder adds an offset
picture, axes = figure(height=2)
axes.fill_between(np.arange(len(blocks)) * 240 / rate_hz, blocks.min(axis=1), blocks.max(axis=1), lw=0)
axes.set(xlabel="time (s)", ylabel="pressure")
picture

# %% [markdown]
# The waveform shows loudness, and the loudest things in the sea are seldom whistles: the spikes here are
# snaps and clicks. What marks a whistle is that all its energy lies at *one frequency at a time*. So we
# should ask how much of each frequency there is, and ask again every few milliseconds.
#
# ## How much of each frequency?
#
# Take a *frame* of $N$ samples, multiply it by a wave that makes $k$ cycles in the frame, and add up. If
# the frame holds such a wave, the products reinforce each other. Anything else cancels.
#
# $$X_k = \sum_{n=0}^{N-1} w_n \, x_n \, e^{-2 \pi i k n / N}$$
#
# The complex exponential tries a cosine and a sine at once, so it does not matter where the wave starts.
# The *power* in *bin* $k$ is $|X_k|^2$. The weights $w_n$ are the *window*, which fades the frame in and
# out, because a sudden cut would itself sound like a click.
#
# By hand, with all weights 1: the frame (1, 0, −1, 0) is one cycle. Bin 0 adds the samples as they are,
# and gets 0. Bin 1 multiplies them by (1, −i, −1, i), and gets 2. Bin 2 alternates signs, and gets 0.


# %%
def fourier(frame):
    n = np.arange(len(frame))
    return np.exp(-2j * np.pi * np.outer(n[: len(n) // 2 + 1], n) / len(n)) @ frame


assert np.allclose(fourier([1, 0, -1, 0]), [0, 2, 0])
assert np.allclose(fourier(samples[:480]), np.fft.rfft(samples[:480]), atol=1e-5)

# %% [markdown]
# A *spectrogram* does this for one frame after another, each a *hop* later than the last. It takes three
# lines. We check them against librosa, the usual library for the job, and against the package, which
# reads long files in blocks and keeps only the band in which the animals call.

# %%
size, hop = round(scales.window_s * rate_hz), round(scales.hop_s * rate_hz)
aligned = samples[3 * hop // 2 - size // 2 :]  # where the package's second frame starts
frames = np.lib.stride_tricks.sliding_window_view(aligned, size)[::hop]
ours = np.abs(np.fft.rfft(frames * np.hanning(size + 1)[:-1]) / size) ** 2

theirs = np.abs(librosa.stft(aligned, n_fft=size, hop_length=hop, center=False).T / size) ** 2
power = spectrogram(samples, rate_hz, scales)
assert np.allclose(ours, theirs, rtol=1e-3, atol=1e-6 * ours.mean())
assert np.allclose(ours[:1000, scales.bins], power.values[1:1001], rtol=1e-2, atol=1e-6 * ours.mean())

# %% [markdown]
# Powers differ by factors of millions, so we draw them in *decibels*, $10 \log_{10}$ of the power. Ten
# decibels more is ten times the power, and three is about double.


# %%
def draw_power(axes, power, title):
    level = replace(power, values=decibels(power.values + 1e-20))
    draw_spectrogram(axes, level, range_db=tuple(np.quantile(level.values, [0.3, 0.999])), title=title)


picture, axes = figure()
draw_power(axes, power, "The same recording as a spectrogram")
picture

# %% [markdown]
# Each thin line is a *whistle*. A loud one has fainter copies at two and three times its frequency, the
# *harmonics*. Dolphins make two more kinds of sound, which the next figure shows. A *click train*, used for
# echolocation, is a fence of vertical strokes. A *burst pulse* is a run of clicks so fast that they fuse
# into horizontal stripes.
#
# ## Sharp in time, or sharp in frequency
#
# A window of $T$ seconds gives bins $1/T$ hertz apart: 10 ms gives 100 Hz. A longer window tells close
# frequencies apart and smears whatever happens within it. No window is best for everything.
#
# Below are a simulated whistle, a burst of about 240 pulses a second, and a click train. **Predict** what
# the burst looks like through a window of 2 ms, which holds less than one pulse, and through one of 40 ms.

# %%
trio = np.concatenate(
    [sounds.whistle("trill").samples, sounds.burst("bark").samples, sounds.click_train()[0]]
)
trio += 0.05 * rng.standard_normal(len(trio), dtype=np.float32)


def draw_window(window_ms=20):
    picture, axes = figure()
    power = spectrogram(trio, sounds.RATE_HZ, choose_scales(window_s=window_ms / 1000))
    draw_power(axes, power, f"A window of {window_ms} ms: bins {1000 / window_ms:.0f} Hz apart")
    return picture


explore(draw_window, window_ms=(2, 40))

# %% [markdown]
# <details><summary>Answer</summary>
#
# A fence through the short window, and a stack of stripes through the long one. The stripes are as many
# hertz apart as there are pulses in a second.
#
# </details>
#
# A *preset* is a choice of such physical scales for one kind of animal, and nothing more.

# %%
pd.DataFrame({name: vars(preset) for name, preset in PRESETS.items()}).map("{:g}".format)

# %% [markdown]
# ## A trap on the way in
#
# Samples at a rate $r$ can only hold frequencies below $r/2$. Tools made for speech and music often lower
# the rate without asking: `librosa.load` gives 22,050 Hz unless told otherwise. Here is what that does.

# %%
lowered, lowered_hz = librosa.load(path)
kept, kept_hz = librosa.load(path, sr=None)
assert kept_hz == rate_hz and np.allclose(kept, samples)

picture, axes = figure(2, height=4.4, sharex=True)
draw_spectrogram(axes[0], above_background(power), title="librosa.load(path, sr=None)")
draw_spectrogram(
    axes[1], above_background(spectrogram(lowered, lowered_hz, scales)), title="librosa.load(path)"
)
axes[0].set_xlabel("")
lost = np.mean(study.recordings[study.busiest].survey.lines_hz > lowered_hz / 2)
say(f"{lost:.0%} of the whistling in this recording lies above {lowered_hz / 2:,.0f} Hz, and is gone.")
picture

# %% [markdown]
# There is no warning, and what remains still looks like whistles. The package never resamples for
# analysis. It sets the window in seconds, so the bins fall on the same hertz whatever the recorder.
#
# ## Taking the sea out
#
# The last two pictures were cleaner than the first, because they used one more step. Sea noise is
# stronger at low frequencies, and differs from day to day. A fixed threshold would find the weather. So we
# estimate each bin's *background* and divide by it.
#
# The mean over time is a poor estimate, since the calls themselves lift it. We use a low quantile
# instead: even a busy bin is free of calls for a fifth of the time. A known factor then turns that
# quantile of noise into its mean.

# %%
picture, axes = figure(height=2.6)
axes.plot(power.frequencies_hz / 1000, decibels(power.values.mean(axis=0)), color=COLOURS[1], label="mean")
axes.plot(power.frequencies_hz / 1000, decibels(background(power)[0]), label="background, from a quantile")
axes.set(xlabel="frequency (kHz)", ylabel="power (dB)")
axes.legend()
picture

# %% [markdown]
# Where the mean is higher, calls and snaps have lifted it. Where the background is higher, the package has
# raised it on purpose: under a machine's narrow whine, or where MP3 has left the noise patchy, since both
# would pass for tones. The estimate is renewed as the recording goes on, once from the last six seconds or
# so and once from the next, and the louder counts. An engine is thus background from its first second to
# its last.
#
# From here on, every picture and every threshold is in *decibels above the background*.

# %%
level = above_background(power)
annotated(level, title="Decibels above the background")

# %% [markdown]
# ## Exercises
#
# **1.** Write `ratio_db`, a simple version of the last step. Divide each bin of `values`, which is `[frame,
# bin]`, by its median over time, and return decibels. The check also plays it the same scene with the gain
# 40 dB lower.


# %% tags=["exercise"]
def ratio_db(values):
    return ...


scene = np.array([[1.0, 50], [1, 50], [100, 50]])
check([ratio_db(scene), ratio_db(scene / 10_000)], 2 * [[[0, 0], [0, 0], [20, 0]]], hint="Time is axis 0.")

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def ratio_db(values):
#     return 10 * np.log10(values / np.median(values, axis=0))
# ```
#
# The gain cancels in the division, and the loud but steady second bin is gone.
#
# </details>
#
# **2.** A colleague records at 96 kHz. Write `bin_of`, the bin in which a tone lands, by way of the number
# of samples in a frame. Does a tone of 8 kHz land in another bin for her?


# %% tags=["exercise"]
def bin_of(tone_hz, rate_hz, window_s):
    return ...


cases = [(8000, 48_000, 0.01), (8000, 96_000, 0.01), (8000, 96_000, 0.02), (450, 8000, 0.04)]
check([bin_of(*case) for case in cases], [80, 80, 160, 18], hint="Bin k makes k cycles in a frame.")

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def bin_of(tone_hz, rate_hz, window_s):
#     size = round(window_s * rate_hz)
#     return round(tone_hz * size / rate_hz)
# ```
#
# No: the rate cancels. A higher rate adds bins at the top, and leaves the others where they were.
#
# </details>
#
# **3.** `stripes` is one frame of the simulated *buzz*, with bins 100 Hz apart. Work out its pulse rate
# from the spacing of the stripes. They are a wave along the frequency axis, so transform again.

# %% tags=["exercise"]
buzz = spectrogram(sounds.burst("buzz").samples, sounds.RATE_HZ, scales).values
stripes = buzz[len(buzz) // 2]
pulses_per_s = ...

check(pulses_per_s, 815, within=35, hint="Look only at spacings below 2,000 Hz.")

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# ripple = np.abs(np.fft.rfft(stripes, 8192))[1:]
# spacings_hz = 100 * 8192 / np.arange(1, len(ripple) + 1)
# pulses_per_s = spacings_hz[np.argmax(ripple * (spacings_hz < 2000))]
# ```
#
# About 815. The buzz was made to slow from 850 to 780 pulses a second.
#
# </details>
#
# ## Departures from the paper
#
# These lessons follow *Feature Learning and Automatic Segmentation for Dolphin Communication Analysis*, by
# Kohlsdorf, Herzing and Starner.
#
# - The paper does not give its window or hop. Ours are in the table of presets.
# - It works on the plain spectrogram. We divide by a rolling background, so that recordings from different
#   days and recorders can share one analysis.
#
# We can now see a whistle. [The next lesson](02_features.ipynb) describes its shape in numbers.
