"""The single sounds of the simulator, at RATE_HZ. Every call has a mean power of 1."""

from typing import NamedTuple

import numpy as np

RATE_HZ = 48_000

# label: (duration_s, the contour's evenly spaced knots in kHz). The bands overlap, so shape must decide.
WHISTLES = {
    "rise": (0.45, (6.5, 8.0, 10.5, 14.5)),
    "fall": (0.45, (15.0, 11.0, 8.5, 7.0)),
    "arch": (0.55, (7.0, 12.0, 14.0, 12.0, 7.0)),
    "dip": (0.55, (14.0, 9.0, 7.0, 9.0, 14.0)),
    "wave": (0.75, (7.0, 12.5, 13.0, 8.0, 7.5, 12.5, 13.0, 8.0)),
    "trill": (0.60, (9.5, 12.0, 9.5, 12.0, 9.5, 12.0, 9.5, 12.0, 9.5)),
    "step": (0.60, (7.5, 7.6, 7.8, 12.5, 12.7, 12.8)),
    "hook": (0.60, (10.5, 6.5, 7.0, 10.0, 13.0, 16.0)),
    "flat": (0.40, (9.8, 10.3, 10.4, 10.2)),
}
# label: (duration_s, pulses per second at the start and at the end, centre_hz, width_hz)
BURSTS = {
    "bark": (0.25, (260, 220), 5_500, 4_000),
    "squawk": (0.45, (350, 600), 9_000, 7_000),
    "buzz": (0.55, (850, 780), 14_000, 8_000),
}
CLICKS = "clicks"
KINDS = dict.fromkeys(WHISTLES, "tonal") | dict.fromkeys(BURSTS, "pulsed") | {CLICKS: "clicks"}


class Call(NamedTuple):
    """A sound and its band: a whistle's fundamental, or where a pulse is within 6 dB of its peak."""

    samples: np.ndarray
    low_hz: float
    high_hz: float


def contour_hz(label: str, *, shift_hz: float = 0, stretch: float = 1, warp: float = 0) -> np.ndarray:
    """A whistle's fundamental at each sample.

    `stretch` multiplies its duration. `warp`, from -1 to 1, hurries its start and slows its end (or the
    reverse, if negative) and leaves the duration alone.
    """
    duration_s, knots_khz = WHISTLES[label]
    grid = np.linspace(0, 1, 200)
    corners = np.interp(grid, np.linspace(0, 1, len(knots_khz)), knots_khz)
    window = np.hanning(2 * (100 // len(knots_khz)) + 1)
    padded = np.pad(corners, len(window) // 2, mode="reflect", reflect_type="odd")
    smooth_hz = 1000 * np.convolve(padded, window / window.sum(), "valid") + shift_hz
    clock = np.linspace(0, 1, round(duration_s * stretch * RATE_HZ))
    return np.interp(clock + warp * clock * (1 - clock), grid, smooth_hz)


def whistle(
    label: str, *, shift_hz: float = 0, stretch: float = 1, warp: float = 0, harmonic_db: float = -10
) -> Call:
    """A whistle along `contour_hz`, each harmonic `harmonic_db` below the one before."""
    pitch_hz = contour_hz(label, shift_hz=shift_hz, stretch=stretch, warp=warp)
    phase = (2 * np.pi * (np.cumsum(pitch_hz) / RATE_HZ % 1)).astype(np.float32)
    samples = np.zeros_like(phase)
    for n in (1, 2, 3):
        fade = np.clip((RATE_HZ / 2 - 500 - n * pitch_hz) / 1000, 0, 1)  # a recorder's anti-alias filter
        samples += 10 ** ((n - 1) * harmonic_db / 20) * fade * np.sin(n * phase)
    return Call(_shaped(samples), float(pitch_hz.min()), float(pitch_hz.max()))


def burst(label: str, *, shift_hz: float = 0, stretch: float = 1, pace: float = 1) -> Call:
    """A burst pulse: clicks so fast that they draw stripes. `pace` multiplies their rate."""
    duration_s, (first, last), centre_hz, width_hz = BURSTS[label]
    return _pulses(duration_s * stretch, first * pace, last * pace, centre_hz + shift_hz, width_hz)


def click_train(duration_s: float = 0.6, *, first_per_s: float = 25, last_per_s: float = 50) -> Call:
    """Echolocation clicks, as far as 48 kHz can hold them, whose rate moves from the first to the last."""
    return _pulses(duration_s, first_per_s, last_per_s, 15_000, 14_000)


def _pulses(duration_s: float, first: float, last: float, centre_hz: float, width_hz: float) -> Call:
    count = np.cumsum(np.linspace(first, last, round(duration_s * RATE_HZ))) / RATE_HZ
    count *= max(round(count[-1]), 1) / count[-1]  # a pulse at either end, so that the truth is tight
    time_s = (count - np.round(count)) / np.gradient(count) / RATE_HZ  # from the nearest pulse
    sigma_s = np.sqrt(2 * np.log(2)) / (np.pi * width_hz)
    envelope = np.exp(-0.5 * np.minimum((time_s / sigma_s) ** 2, 60))
    samples = envelope * np.cos((2 * np.pi * centre_hz * time_s).astype(np.float32))
    return Call(_shaped(samples, edge_s=0), centre_hz - width_hz / 2, centre_hz + width_hz / 2)


def _shaped(samples: np.ndarray, edge_s: float = 0.01) -> np.ndarray:
    """Loudest in the middle, fading in and out over `edge_s`, with a mean power of 1."""
    clock = np.linspace(0, 1, len(samples), dtype=np.float32)
    samples = samples * (0.6 + 0.4 * np.sin(np.pi * clock))
    if edge_s:
        samples *= np.minimum(np.minimum(clock, 1 - clock) * len(samples) / (edge_s * RATE_HZ), 1)
    return (samples / np.sqrt(np.mean(samples**2))).astype(np.float32)


def noise_density(frequency_hz: np.ndarray, slope_db: float, hum_hz: float) -> np.ndarray:
    """The power per hertz of `noise`: a slope in dB per octave, a rumble, and an engine's band."""
    sea = (np.maximum(frequency_hz, 500) / 10_000) ** (slope_db / 3.0103)
    rumble = 1 + 30 / (1 + (frequency_hz / 600) ** 4)
    engine = 1 + 6 / (1 + ((frequency_hz - hum_hz) / 150) ** 2)
    return sea * rumble * engine / RATE_HZ


def noise(
    duration_s: float, rng: np.random.Generator, *, slope_db: float = -4, hum_hz: float = 3_000
) -> np.ndarray:
    """Steady coloured noise."""
    length = round(duration_s * RATE_HZ)
    size = (length // 4096 + 1) * 4096  # a length with a large prime factor makes the FFT crawl
    density = noise_density(np.fft.rfftfreq(size, 1 / RATE_HZ).astype(np.float32), slope_db, hum_hz)
    white = rng.standard_normal(2 * len(density), dtype=np.float32).view(np.complex64)
    return np.fft.irfft(white * np.sqrt(density * (RATE_HZ * size / 4)).astype(np.float32))[:length]


def snap(rng: np.random.Generator) -> np.ndarray:
    """A shrimp's snap: two milliseconds of broadband crack, with a peak of 1."""
    samples = rng.standard_normal(96) * np.exp(-np.arange(96) / 16)
    return (samples / np.abs(samples).max()).astype(np.float32)
