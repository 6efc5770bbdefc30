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
# # 9. Wavelets: a window for each frequency
#
# Why one window length cannot suit both a low hum and a sharp click, and how a bank of wavelets, spaced
# like the filters of the ear, turns a sound into a few dozen numbers.

# %% tags=["parameters"]
data = "simulated"  # or "public"
seed = 0

# %%
import numpy as np
from scipy import signal

from dolphinlab.datasets.animals import animal_set
from dolphinlab.recognition import wavelets
from dolphinlab.recognition.frontends import FRAME_SAMPLES, GammatoneMeans, MorletMeans, cut_frames
from dolphinlab.views.exercises import check
from dolphinlab.views.species import draw_bands
from dolphinlab.views.style import figure
from dolphinlab.views.widgets import explore, listen

# %% [markdown]
# ## Two questions about one sound
#
# The last three lessons follow *A Cortically-Inspired Model for Bioacoustics Recognition*, by Main and
# Thornton, which names the species in a recording. It starts by replacing the spectrogram.
#
# A pond at night holds sounds of very different shapes. Two frogs may hum at nearly the same low pitch,
# while an insect ticks so fast that its clicks almost touch. Suppose that we want to count both the frogs
# and the clicks. Here is such a scene, made by hand so that we know the answer: tones at 120 and 200 Hz,
# and pairs of clicks that lie 3 ms apart.

# %%
rate_hz, duration_s = 16_000, 0.2
time_s = np.arange(round(duration_s * rate_hz)) / rate_hz
fade = signal.windows.tukey(len(time_s), 0.3)
scene = 0.12 * fade * (np.sin(2 * np.pi * 120 * time_s) + np.sin(2 * np.pi * 200 * time_s))
for click_s in (0.060, 0.063, 0.130, 0.133):
    scene += np.exp(-(((time_s - click_s) / 0.0002) ** 2)) * np.cos(2 * np.pi * 5000 * (time_s - click_s))
listen(np.tile(scene, 8), rate_hz)

# %% [markdown]
# ## The obvious approach: choose a window
#
# The spectrogram of [lesson 1](01_sounds.ipynb), or short-time Fourier transform (STFT), cuts the sound
# into windows and takes the spectrum of each. The one thing that we have to choose is the window's length.
# Let us try a short one and a long one. Both pictures are drawn on the same stretched frequency axis, which
# gives the low tones some room.

# %%
centres_hz = wavelets.erb_centres_hz(100, 50, 7000)


def stft_power(window_ms):
    """The STFT's power at `centres_hz`, every half millisecond."""
    window = signal.windows.hann(round(window_ms * rate_hz / 1000))
    padded = np.pad(scene, len(window) // 2)
    pieces = np.lib.stride_tricks.sliding_window_view(padded, len(window))[::8]
    tones = np.exp(-2j * np.pi * np.outer(np.arange(len(window)), centres_hz) / rate_hz)
    return np.abs((pieces * window) @ tones) ** 2


picture, panels = figure(1, 2)
for axes, window_ms in zip(panels, (2, 64)):
    draw_bands(axes, stft_power(window_ms), duration_s, centres_hz, f"STFT, {window_ms} ms window")
picture

# %% [markdown]
# The short window counts four clicks, and melts the tones into one broad smear. The long window counts two
# tones, and melts each pair of clicks into a cloud. This is not a flaw of the software. To tell 120 Hz from
# 200 Hz you must listen until one tone has gained a cycle or two on the other, and that takes upwards of
# 12 ms. To tell two clicks apart you must stop listening before the second one arrives.
#
# For any window, the spread in time and the spread in frequency obey
#
# $$\sigma_t \, \sigma_f \ge \frac{1}{4\pi}$$
#
# where each spread is the standard deviation of the energy. A Gaussian window meets the bound exactly. So
# a window with a spread of 1 ms blurs frequency by at least 1 / (4π × 0.001) ≈ 80 Hz, the very gap between
# our tones.
#
# **Predict, then slide.** Is there a length in between that shows two tones *and* four clicks?


# %%
def draw_window(window_ms=8):
    picture, axes = figure(width=7)
    draw_bands(axes, stft_power(window_ms), duration_s, centres_hz, f"STFT, {window_ms} ms window")
    return picture


explore(draw_window, window_ms=(2, 64, 2))

# %% [markdown]
# <details><summary>Answer</summary>
#
# There is none: the clicks merge long before the tones part.
#
# </details>
#
# Nothing obliges us to use the same window at every frequency. The tones are low and the clicks are
# high.
#
# ## Stretching one wave
#
# A *wavelet* is a few cycles of a tone under an envelope. Stretch it and it becomes lower and longer at
# once, so low frequencies get long windows and high frequencies short ones. The *Morlet* wavelet uses a
# Gaussian envelope:
#
# $$\psi(t) = e^{-t^2 / 2s^2} \, e^{2\pi i f t}, \qquad s = \frac{6}{2\pi f}$$
#
# The number 6 fixes how many cycles fit under the envelope. By hand: at 1,000 Hz the *scale* $s$ is
# 6 / 6283, a little under 1 ms. At 250 Hz it is four times that. The wavelet is complex, a cosine and a
# sine together, so the size of its response does not flicker with the phase of the sound.
#
# The ear has its own version. Each place along the cochlea rings at one frequency, with an envelope that
# rises quickly and dies away slowly. The *gammatone* describes that ringing:
#
# $$g(t) = t^3 \, e^{-2\pi b t} \, e^{2\pi i f t}, \qquad b = 1.019 \times 24.7 \, (4.37 f / 1000 + 1)$$
#
# The last two factors of $b$ are the *equivalent rectangular bandwidth* (ERB), measured on human listeners.
# By hand again: at 1,000 Hz it is 24.7 × 5.37, or 133 Hz. At high frequencies it approaches a ninth of the
# frequency. At low ones it levels off near 25 Hz, so that the ear never has to wait very long.

# %%
assert round(wavelets.erb_hz(1000)) == 133


def gammatone(centre_hz, length_s=0.06):
    t = np.arange(1, round(length_s * rate_hz)) / rate_hz
    envelope = t**3 * np.exp(-2 * np.pi * 1.019 * wavelets.erb_hz(centre_hz) * t)
    return 2 * envelope / envelope.sum() * np.exp(2j * np.pi * centre_hz * t)


picture, panels = figure(2, 3, height=3.4, sharex="row")
for (top, bottom), centre_hz in zip(panels.T, (250, 1000, 4000)):
    morlet, ringing = wavelets.morlet_wavelet(centre_hz, rate_hz), gammatone(centre_hz, 0.04)
    top.plot((np.arange(len(morlet)) - len(morlet) // 2) / rate_hz * 1000, morlet.real, linewidth=0.9)
    bottom.plot(np.arange(len(ringing)) / rate_hz * 1000, ringing.real, "C1", linewidth=0.9)
    top.set(title=f"Morlet, {centre_hz} Hz", yticks=[])
    bottom.set(title=f"Gammatone, {centre_hz} Hz", yticks=[], xlabel="time (ms)")
picture

# %% [markdown]
# The Morlet wavelet is symmetric, and so looks a little into the future. The gammatone answers only after
# a sound has begun, as anything physical must.
#
# ## The scalogram
#
# To transform a sound, slide each wavelet along it and note how strongly the two agree. That is a
# convolution, one for each band. The picture of the resulting power is called a *scalogram*.

# %%
scalogram = np.array(
    [np.abs(signal.fftconvolve(scene, gammatone(f))[: len(scene)]) ** 2 for f in centres_hz]
).T
picture, axes = figure(width=7)
draw_bands(axes, scalogram, duration_s, centres_hz, "Gammatone scalogram")
picture

# %% [markdown]
# Two tones and four clicks, in one picture. The bound still holds in every band. We have only spent it
# differently at the bottom and at the top. The ripple between the tones comes from bands that hear both,
# and beat 80 times a second.
#
# ## From a picture to a few numbers
#
# A nearest-neighbour classifier wants a short vector. Main and Thornton cut the sound into frames and keep
# just the mean of each band. We take the root of the mean power, so that a sine of amplitude 1 gives 1 in
# its own band.
#
# The package never forms the scalogram. A gammatone is what comes out of four very simple filters in a row,
# each of the form $y_n = p \, y_{n-1} + x_n$ with a complex number $p$ just inside the unit circle. That
# costs the same few operations per sample however long the ringing lasts. It must agree with our slow
# convolution, and it does:

# %%
slow = np.sqrt(scalogram.mean(axis=0))
fast = wavelets.gammatone_means(scene[None], rate_hz, centres_hz)[0]
assert np.allclose(fast, slow, atol=0.02 * slow.max())

picture, axes = figure(width=7, height=2.6)
axes.loglog(centres_hz, slow, linewidth=4, color="lightgrey", label="by convolution")
axes.loglog(centres_hz, fast, ".", label="by four filters in a row")
axes.set(xlabel="band (Hz)", ylabel="band mean")
axes.legend()
picture

# %% [markdown]
# Notice what the mean has thrown away. The two tones are still there, but the four clicks are now one
# bump, and nothing says whether there were four or forty. Within a frame, the timing that we worked so hard
# to resolve is gone. What is left of the wavelet's advantage is the *spacing and width* of its bands.
#
# ## Where the bands lie
#
# The paper spaces its Morlet wavelets evenly in scale, and its gammatones evenly on the ERB scale. Scale is
# the inverse of frequency, so even steps in scale crowd the bottom of the spectrum and leave the top almost
# empty. Here are both banks on one frame of an insect's song. The ticks along the top mark the bands.
#
# **Predict, then slide.** Insects sing high. How many Morlet bands does it take before five of them lie
# above 4 kHz? And how many gammatones?

# %%
insects = animal_set("insects", data, seed)
songs = insects.drop_duplicates("kind").set_index("kind")
insect_hz = insects["rate_hz"][0]


def draw_banks(kind="cicada", features=36):
    frames = cut_frames(songs["samples"][kind], FRAME_SAMPLES["insects"])
    loudest = frames[[frames.std(axis=1).argmax()]]
    picture, panels = figure(1, 2, sharex=True, sharey=True)
    for axes, bank in zip(panels, (MorletMeans(insect_hz, features), GammatoneMeans(insect_hz, features))):
        bands_khz, means = bank.centres_hz() / 1000, bank.fit_transform(loudest)[0]
        axes.plot(bands_khz, means, ".-")
        axes.plot(bands_khz, np.full(features, 0.97), "k|", transform=axes.get_xaxis_transform())
        axes.set(title=f"{type(bank).__name__}: {(bands_khz > 4).sum()} bands above 4 kHz", xlabel="kHz")
        axes.margins(y=0.15)
    panels[0].set_ylabel("band mean")
    return picture


explore(draw_banks, kind=list(songs.index), features=(12, 144, 4))

# %% [markdown]
# <details><summary>Answer</summary>
#
# It takes 48 Morlet bands. The smallest bank of gammatones, with 12, already has five.
#
# </details>
#
# A song can fall between two Morlet bands and lose its shape. When the paper finds that gammatones beat
# Morlet wavelets, then, it compares two things at once: the shape of the envelope, and the placing of the
# bands. The first exercise separates them.
#
# Both banks are scikit-learn transformers. They take rows of samples and return rows of features, so they
# fit at the head of a `Pipeline`, as in [the lesson on leakage](11_leakage.ipynb).
#
# ## Exercises
#
# **1.** Shape or spacing? Write `morlet_mean`, the root of the mean power of a sound convolved with
# `wavelets.morlet_wavelet(centre_hz, rate_hz)`. Keep the sound's length. The check puts it on the
# gammatones' own centres.


# %% tags=["exercise"]
def morlet_mean(sound, centre_hz):
    return ...


shared_hz = centres_hz[[10, 85, 90, 95]]
wanted = wavelets.morlet_means(scene[None], rate_hz, shared_hz)[0]
check([morlet_mean(scene, f) for f in shared_hz], wanted, within=0.03 * wanted.max(), hint='Use mode="same".')

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def morlet_mean(sound, centre_hz):
#     response = signal.fftconvolve(sound, wavelets.morlet_wavelet(centre_hz, rate_hz), mode="same")
#     return np.sqrt(np.mean(np.abs(response) ** 2))
# ```
#
# Work it out for all of `centres_hz`, and plot it over `slow`. On the same centres both banks show the two
# tones and the bump of the clicks: the spacing matters more than the envelope.
#
# </details>
#
# **2.** The paper prints the ERB's constant as 2.47 where Glasberg and Moore have 24.7. Write `coverage`:
# each band's ERB over the step from the band below it, averaged over the bank.


# %% tags=["exercise"]
def coverage(bank_hz, constant):
    return ...


bank_hz = GammatoneMeans(44_100, 36).centres_hz()
check([coverage(bank_hz, 24.7), coverage(bank_hz, 2.47)], [0.94, 0.094], within=0.01, hint="Try np.diff.")

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def coverage(bank_hz, constant):
#     return np.mean(constant * (4.37 * bank_hz[1:] / 1000 + 1) / np.diff(bank_hz))
# ```
#
# At a ratio near 1 the bands just cover the spectrum. At a tenth of that, most frequencies fall in a gap.
#
# </details>
#
# **3.** Now the STFT's turn. Choose two steady tones, in hertz, that the spectrum of the whole 200 ms tells
# apart and the gammatones do not.


# %% tags=["exercise"]
def only_fourier_parts(tones_hz):
    sound = fade * np.sin(2 * np.pi * np.outer(tones_hz, time_s)).sum(axis=0)
    near_hz = np.linspace(*tones_hz, 3)  # on each tone, and halfway
    spectrum = np.abs(np.exp(-2j * np.pi * np.outer(near_hz, time_s)) @ sound)
    means = wavelets.gammatone_means(sound[None], rate_hz, near_hz)[0]
    return spectrum[1] < spectrum[0] / 2 and means[1] > means[0]


tones_hz = ...

check(tones_hz, only_fourier_parts, hint="Where are the gammatones widest?")

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# tones_hz = [5000, 5080]
# ```
#
# At 5 kHz a gammatone is over 500 Hz wide. Wavelets suit sounds whose low parts are slow and whose high
# parts are quick, and this one is high and slow.
#
# </details>
#
# ## Departures from the paper
#
# - We use 24.7 for the ERB's constant, and the customary factor 1.019 between the ERB and the decay rate.
# - The paper gives no range for either bank. Our gammatones run from 50 Hz, and our Morlet wavelets from
#   a period of 100 samples. Both end at 0.45 of the sample rate.
# - It does not say whether it averages a scalogram's magnitude or its power. We average the power, and
#   take the root.
# - Its wavelets came from a Matlab toolbox. Ours are written from the equations, and tested against direct
#   convolution at sample rates from 8 to 500 kHz.
#
# Next, [the spatial pooler](10_pooler.ipynb) tries to learn a code from these band means.
