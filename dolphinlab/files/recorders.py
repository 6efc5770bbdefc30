"""What field recorders note in a WAV: time expansion, duty cycles, triggers, and when they began."""

import re
import struct
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np
from soundfile import LibsndfileError

from dolphinlab.files.sound_contents import Contents, Decoder, Piece

_REAL_TIME_HZ = 192_000  # no time-expanded file plays this fast
_MARKER_FRAMES, _MARKER_BITS = 256, 32
_MARKER_END = np.array([-1] * 4 + [0] * (_MARKER_FRAMES - _MARKER_BITS), np.int16).tobytes()
_TRIGGERED = re.compile(r"\d{6}T(?![A-Za-z\d])|AudioMoth.*(threshold|trigger)", re.IGNORECASE)
_SNIFFED_FRAMES = 1 << 15


def with_guano(contents: Contents, chunk: bytes) -> Contents:
    lines = (line.partition(":") for line in chunk.decode(errors="replace").splitlines())
    fields = {key.strip(): value.strip("\0 \t") for key, _, value in lines}
    contents = replace(contents, by_recorder=f"{fields.get('Timestamp', '')} | {contents.by_recorder}")
    factor = int(match[1]) if (match := re.fullmatch(r"(\d{1,4})(\.0*)?", fields.get("TE", ""))) else 1
    if factor < 2 or contents.rate_hz >= _REAL_TIME_HZ:
        return contents
    remark = f"time-expanded {factor} times, read in true seconds and hertz"
    return replace(contents, rate_hz=contents.rate_hz * factor, remarks=(*contents.remarks, remark))


def with_harp(contents: Contents, chunk: bytes, channels: int, frame_bytes: int) -> Contents:
    """An .x.wav lists when each of its parts began, and its true rate."""
    with suppress(struct.error, ValueError, IndexError):  # a broken list says nothing
        extra = 4 * channels * (chunk[0] == 2)
        parts = [struct.unpack_from("<6BH4I", chunk, at) for at in range(56 + extra, len(chunk), 32 + extra)]
        first, last = (datetime(2000 + one[0], *one[1:6]) for one in (parts[0], parts[-1]))
        rate_hz = parts[0][10] or contents.rate_hz
        contents = replace(contents, rate_hz=rate_hz, by_recorder=f"{first.isoformat()}.{parts[0][6]:03}")
        off_s = (last - first).total_seconds() - sum(one[8] for one in parts[:-1]) / frame_bytes / rate_hz
        if off_s > 1:
            remark = f"duty-cycled: its times leave out the {off_s:.0f} s in which the recorder was off"
            return replace(contents, remarks=(*contents.remarks, remark))
    return contents


def with_chunks(
    contents: Contents, chunks: Mapping[bytes, bytes], channels: int, frame_bytes: int
) -> Contents:
    if b"bext" in chunks:
        contents = replace(contents, by_anyone=chunks[b"bext"][320:338].decode(errors="replace"))
    if b"harp" in chunks:
        contents = with_harp(contents, chunks[b"harp"], channels, frame_bytes)
    return with_guano(contents, chunks[b"guan"]) if b"guan" in chunks else contents


@dataclass(frozen=True)
class Expanded:
    """The stretches that a triggered recorder stored, each at its true time."""

    stored: Decoder
    stretches: list[tuple[int, int, int]] = field(repr=False)  # true start, stored start, stored stop

    def pieces(self, start: int, stop: int) -> Iterator[Piece]:
        first, last = (bisect_right(self.stretches, at, key=lambda one: one[0]) for at in (start, stop - 1))
        for true_start, begin, end in self.stretches[max(0, first - 1) : last]:
            delay = true_start - begin
            low, high = max(begin, start - delay), min(end, stop - delay)
            for at, samples in self.stored.pieces(low, high) if low < high else ():
                yield max(at, low) + delay, samples[max(0, low - at) : high - at]


def _until_damage(decoder: Decoder, frames: int) -> Iterator[Piece]:
    with suppress(LibsndfileError):  # which the analysis will meet, and name
        yield from decoder.pieces(0, frames)


def _markers(decoder: Decoder, frames: int) -> Iterator[tuple[int, int]]:
    """Where AudioMoth left out a silence, and how many samples.

    A marker spells the silence's length in markers, lowest bit first, as 32 samples of 1 or -1. Zeros follow.
    """
    held = np.empty(0, np.int16)
    for at, samples in _until_damage(decoder, frames):
        held = np.concatenate([held[1 - _MARKER_FRAMES :], (samples * 32768).astype(np.int16)])
        data, found = held.tobytes(), -1
        while (found := data.find(_MARKER_END, found + 1)) >= 0:
            begin = (found + len(_MARKER_END)) // 2 - _MARKER_FRAMES
            bits = held[begin : begin + _MARKER_BITS]
            if begin >= 0 and not found % 2 and (np.abs(bits) == 1).all() and bits.max() == 1:
                count = sum(1 << int(bit) for bit in np.flatnonzero(bits == 1))
                yield at + len(samples) - len(held) + begin, count * _MARKER_FRAMES


def with_triggers(contents: Contents, name: str) -> Contents:
    """Put back the silences of a triggered AudioMoth, which its name, comment or first samples give away."""
    named = _TRIGGERED.search(f"{name} {contents.by_recorder}")
    if not (named or any(_markers(contents.decoder, min(contents.frames, _SNIFFED_FRAMES)))):
        return contents
    stretches, begin, delay = [], 0, 0
    for at, silent in _markers(contents.decoder, contents.frames):
        stretches.append((begin + delay, begin, at))
        begin, delay = at + _MARKER_FRAMES, delay + silent - _MARKER_FRAMES
    if not stretches:
        return contents
    stretches.append((begin + delay, begin, contents.frames))
    stored_s = sum(end - begin for _, begin, end in stretches) / contents.rate_hz
    return replace(
        contents,
        decoder=Expanded(contents.decoder, stretches),
        frames=contents.frames + delay,
        remarks=(
            *contents.remarks,
            f"triggered: {stored_s:.1f} s were stored, and the rest counts as silent",
        ),
        triggered=True,
    )
