"""Players for the calls of a study, for a contour that has no sound, and for the clips of a table."""

from collections.abc import Mapping
from contextlib import suppress
from html import escape
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.fft

from dolphinlab.discovery.sound.scales import Scales
from dolphinlab.errors import InputError
from dolphinlab.files.analysed_audio import AnalysedAudio
from dolphinlab.files.audio import open_audio
from dolphinlab.threads import in_threads
from dolphinlab.views.widgets import LONGEST_CLIP_S, player, playing_rate_hz, slowdown

_RUMBLE_SHARE = 0.7  # of the band's lowest frequency: nothing below is played
_TOP_SHARE = 0.9  # of the band's highest frequency: if this is ultrasound, the sound is slowed
_TONE_RATE_HZ = 48_000
_FADE_S = 0.01
_TABLE_SOUND_S = 300  # in all the players of one table


def play_band(samples: np.ndarray, rate_hz: int, scales: Scales) -> str:
    """A player for what lies in the band that was analysed, without the rumble below it."""
    slower = slowdown(rate_hz, _TOP_SHARE * scales.high_hz)
    new_hz = slower * playing_rate_hz(2 * scales.high_hz / slower)
    if len(samples):
        size = scipy.fft.next_fast_len(len(samples), real=True)
        spectrum = scipy.fft.rfft(samples - samples.mean(), size)
        spectrum[: round(_RUMBLE_SHARE * scales.low_hz * size / rate_hz)] = 0
        band = spectrum[: round(scales.high_hz * size / rate_hz) + 1]
        new_size = max(2, round(size * new_hz / rate_hz))  # transforming back to this many resamples
        samples = scipy.fft.irfft(band, new_size)[: len(samples) * new_size // size]
    return player(samples, new_hz, slower=slower)


def play(result: AnalysedAudio, file: str, onset_s: float, offset_s: float) -> str:
    """A player for a stretch of a recording."""
    stop_s = min(
        offset_s, onset_s + LONGEST_CLIP_S + 1
    )  # a second too many, so that the player tells of a cut
    return play_band(*result.samples(file, onset_s, stop_s), result.scales)


def play_contour(times_s: np.ndarray, points_hz: np.ndarray, scales: Scales | None = None) -> str:
    """A player for a pure tone that follows a contour. With `scales`, all of a study are slowed alike."""
    rate_hz = max(_TONE_RATE_HZ, 2.5 * points_hz.max())
    steps_s = np.arange(0, min(np.ptp(times_s), LONGEST_CLIP_S + 1), 1 / rate_hz)
    phase = 2 * np.pi * np.cumsum(np.interp(times_s[0] + steps_s, times_s, points_hz)) / rate_hz
    fades = (np.minimum(steps_s, steps_s[::-1]) / _FADE_S).clip(max=1)
    return player(
        fades * np.sin(phase), rate_hz, high_hz=_TOP_SHARE * (scales.high_hz if scales else points_hz.max())
    )


def play_file(path: Path | None, channel: int = 1, longest_s: float = LONGEST_CLIP_S) -> str:
    """A player for the start of an audio file, or a word on why there is none."""
    if path is not None:
        with suppress(InputError, OSError):
            audio = open_audio(path, channel)
            samples = audio.read(0, round((longest_s + 1) * audio.rate_hz))
            return player(samples, audio.rate_hz, longest_s=longest_s)
    return "<small>The file is not at hand.</small>"


def clips_table(clips: pd.DataFrame, paths: Mapping[str, Path], channel: int = 1) -> str:
    """HTML for a table, with a player for the `file` of each row. `paths` says where each lies."""
    longest_s = min(LONGEST_CLIP_S, _TABLE_SOUND_S // max(1, len(clips)))
    sounds = in_threads(lambda file: play_file(paths.get(file), channel, longest_s), list(clips["file"]))
    rows = ["".join(f"<th>{escape(name)}</th>" for name in [*clips, "sound"])]
    for cells, sound in zip(clips.round(2).fillna("").itertuples(index=False), sounds):
        texts = "".join(f'<td style="overflow-wrap: anywhere">{escape(str(cell))}</td>' for cell in cells)
        rows.append(f"{texts}<td>{sound}</td>")
    return f'<table class="tex2jax_ignore mathjax_ignore"><tr>{"</tr><tr>".join(rows)}</tr></table>'
