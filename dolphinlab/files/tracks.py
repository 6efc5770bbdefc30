"""The sound of videos and of compressed files, decoded by PyAV and placed at the times that a player shows.

Headers only estimate, and a decoder's output depends on where it started. So a track is decoded once to
divide it into pages, and each page is ever after decoded from the same packet.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zlib import crc32

import av
import numpy as np
import soxr

from dolphinlab.errors import InputError
from dolphinlab.files.containers import Mark, borrowed, opened_anew, packets_from, packets_of, place_of
from dolphinlab.files.sound_contents import (
    CUT_SHORT,
    DAMAGED,
    Contents,
    Piece,
    longer_than,
    no_channel,
    recorders_word,
)

_DITHERING = ("aac", "aac_latm", "ac3", "eac3")  # a flush does not reset the random numbers of these decoders
_LOSSLESS = ("pcm_", "flac", "alac", "wavpack", "ape")
_STATE_LENGTH = ("mov", "flac", "wv", "caf")  # other containers only estimate it
_HEADER_BYTES = 1 << 16
_PAGE_S = 2.0
_SETTLE_S = 0.3  # a decoder needs the packets before a page to get it right
_JITTER_S = 0.02  # a timestamp that is further off than this marks a gap or an overlap
_RESTART_S = (-1.0, 3600.0)  # and one that leaps beyond these, a clock that started anew
_NOTABLE_S = 0.1
_NO_KIND = (0, "")  # unlike that of any frame, so that a new page begins


@dataclass
class Page:
    start: int  # in samples of the recording
    mark: Mark | None  # of a packet at or before the lead; None near the beginning of the file
    lead: int  # the packets before the page that settle the decoder
    skip: int  # the samples of the page's packets that lie before `start`
    first: int  # the number of its first packet
    packets: int = 0
    frames: int = 0


def _fresh_decoder(stream: Any) -> Any:
    used = stream.codec_context
    if used.name not in _DITHERING:
        used.flush_buffers()
        return used
    decoder: Any = av.CodecContext.create(used.name, "r")
    decoder.extradata, decoder.sample_rate, decoder.layout = used.extradata, used.sample_rate, used.layout
    return decoder


def _decode(decoder: Any, packet: Any) -> list[Any]:
    try:
        return decoder.decode(packet)
    except av.FFmpegError:  # a damaged packet leaves a gap
        return []


def _samples(frames: list[Any], channel: int, rate_hz: int) -> np.ndarray:
    """One channel as floats up to 1. Joined files can change their rate and their channels on the way."""
    parts = [np.empty(0, np.float32)]
    for frame in frames:
        form, channels = frame.format, frame.layout.nb_channels
        kind = np.dtype({"f": "f", "d": "f", "s": "i", "u": "u"}[form.name[0]] + str(form.bytes))
        own = min(channel, channels - 1)
        if form.is_planar:
            parts.append(np.frombuffer(frame.planes[own], kind, frame.samples))
        else:
            parts.append(np.frombuffer(frame.planes[0], kind, frame.samples * channels)[own::channels])
    samples = np.concatenate(parts, dtype=np.float32)
    if frames and kind.kind != "f":
        samples = samples / np.float32(2 ** (form.bits - 1)) - np.float32(kind.kind == "u")
    if frames and frames[0].sample_rate != rate_hz:
        return soxr.resample(samples, frames[0].sample_rate, rate_hz)
    return samples


@dataclass(frozen=True, eq=False)
class Track:
    path: Path
    stream: int
    channel: int  # within the stream, from 0
    rate_hz: int
    pages: list[Page] = field(repr=False)

    @contextmanager
    def _from(self, page: Page) -> Iterator[tuple[Any, Iterator[Any]]]:
        """The stream, and its packets from the one on where the page's decoding begins."""
        if page.mark:
            with borrowed(self.path, self) as container:
                stream = container.streams[self.stream]
                if packets := packets_from(container, stream, page.mark):
                    yield stream, islice(packets, page.first - page.lead - page.mark.number, None)
                    return
        with opened_anew(self.path) as container:  # counting is slow, but sure
            stream = container.streams[self.stream]
            yield stream, islice(packets_of(container, stream), page.first - page.lead, None)

    def pieces(self, start: int, stop: int) -> Iterator[Piece]:
        first = max(0, bisect_right(self.pages, start, key=lambda page: page.start) - 1)
        pages = self.pages[first : bisect_right(self.pages, stop - 1, key=lambda page: page.start)]
        if not pages:
            return
        with self._from(pages[0]) as (stream, packets):
            held, at = list[Any](), pages[0].first - pages[0].lead  # `at` numbers the first packet held
            for page in pages:
                gone, end = page.first - page.lead - at, page.lead + page.packets + 1
                held += islice(packets, max(0, gone + end - len(held)))
                held, at = held[gone:], at + gone
                decoder = _fresh_decoder(stream)
                decoded = [_decode(decoder, packet) for packet in held[:end]]
                if not (own := list(chain(*decoded[page.lead :]))):
                    continue
                lead = [one for one in chain(*decoded[: page.lead]) if _kind(one) == _kind(own[0])]
                frames = lead + [one for one in own if _kind(one) == _kind(own[0])]
                before = round(sum(one.samples for one in lead) * self.rate_hz / own[0].sample_rate)
                samples = _samples(frames, self.channel, self.rate_hz)
                yield page.start, samples[before + page.skip :][: page.frames]


def _kind(frame: Any) -> tuple[int, str]:
    return frame.sample_rate, frame.format.name


def _choose(container: Any, channel: int) -> tuple[Any, int]:
    """The stream that holds a channel, and its place there. Some cameras give each channel a track."""
    streams = [one for one in container.streams.audio if one.codec_context and one.codec_context.sample_rate]
    if not streams:
        raise InputError(
            "has no sound track." if not container.streams.audio else "is damaged or is not audio."
        )
    places = [(one, place) for one in streams for place in range(one.codec_context.layout.nb_channels)]
    if not 1 <= channel <= len(places):
        raise no_channel(channel, len(places))
    return places[channel - 1]


def _zero_s(container: Any, sound_s: float) -> float:
    """The timestamp that a player shows as 0: that of the picture or of the sound, whichever is first."""
    pictures = [one for one in container.streams.video if one.start_time is not None and one.frames != 1]
    return max(0, min([sound_s, *(float(one.start_time * one.time_base) for one in pictures)]))


def _paginate(container: Any, stream: Any) -> tuple[list[Page], int]:
    """The pages of a stream, and its rate."""
    decoder, pages = stream.codec_context, list[Page]()
    recent: deque[tuple[int, Mark | None, float]] = deque()  # of packets: number, mark, seconds before
    rate_hz, end, heard_s, zero_s, kind = 0, 0, 0.0, 0.0, _NO_KIND
    tick_s, latest = float(stream.time_base), None
    for number, packet in enumerate(packets_of(container, stream)):
        place = place_of(container, packet)
        if place is not None and heard_s > _SETTLE_S and (latest is None or place > latest.place):
            latest = Mark(place, crc32(packet), number)
        recent.append((number, latest, heard_s))
        while len(recent) > 2 and recent[1][2] < heard_s - _SETTLE_S:
            recent.popleft()
        if not (frames := _decode(decoder, packet)):
            kind = _NO_KIND
            continue
        pts, length_s = frames[0].pts, sum(one.samples for one in frames) / frames[0].sample_rate
        if not rate_hz:
            rate_hz, zero_s = frames[0].sample_rate, _zero_s(container, (pts or 0) * tick_s)
        off_s = 0 if pts is None else pts * tick_s - zero_s - end / rate_hz
        if not _RESTART_S[0] < off_s < _RESTART_S[1]:
            zero_s, off_s = zero_s + off_s, 0
        shift = round(off_s * rate_hz) if abs(off_s) > _JITTER_S or not pages else 0
        heard_s += length_s
        if shift or _kind(frames[0]) != kind or pages[-1].frames >= _PAGE_S * rate_hz:
            if -shift >= length_s * rate_hz:
                kind = _NO_KIND
                continue
            kind, (begin, mark, _), page_s = _kind(frames[0]), recent[0], 0.0
            pages.append(Page(end + max(0, shift), mark, number - begin, max(0, -shift), number))
        page, page_s = pages[-1], page_s + length_s
        page.packets, page.frames = page.packets + 1, round(page_s * rate_hz) - page.skip
        end = page.start + page.frames
    return pages, rate_hz


def _stated_s(container: Any, stream: Any) -> float | None:
    """The length that the header gives, unless that is a mere estimate."""
    form = container.format.name
    tagged = form == "mp3" and stream.start_time  # only a Xing tag tells of a delay
    return (
        float((stream.duration or 0) * stream.time_base) if tagged or form.startswith(_STATE_LENGTH) else None
    )


def open_track(path: Path, channel: int) -> Contents:
    """Decode a file once, to learn what it really holds."""
    try:
        with opened_anew(path) as container:
            stream, place = _choose(container, channel)
            pages, rate_hz = _paginate(container, stream)
            track, tags = Track(path, stream.index, place, rate_hz, pages), container.metadata
            stated_s, lossy = (
                _stated_s(container, stream),
                not stream.codec_context.name.startswith(_LOSSLESS),
            )
            bytes_per_s = (stream.codec_context.bit_rate or 0) / 8 if container.format.name == "wav" else 0
    except av.FFmpegError as error:
        raise InputError("is damaged or is not audio.") from error
    if not pages:
        raise InputError("holds no samples.")
    begin, frames, remarks = pages[0].start, pages[-1].start + pages[-1].frames, []
    if begin > _NOTABLE_S * rate_hz:
        remarks.append(f"its sound starts {begin / rate_hz:.1f} s after the picture")
    if (lost := frames - begin - sum(page.frames for page in pages)) > _NOTABLE_S * rate_hz:
        remarks.append(f"{DAMAGED}: {lost / rate_hz:.1f} s of gaps are read as silence")
    if stated_s is not None:
        beyond_s = (frames - begin) / rate_hz - stated_s
        if abs(beyond_s) > _NOTABLE_S:
            remarks += [CUT_SHORT] if beyond_s < 0 else [] if lossy else [longer_than(stated_s)]
        elif beyond_s > 0 and lossy:  # the encoder filled up its last packet
            frames -= round(beyond_s * rate_hz)
    if bytes_per_s and path.stat().st_size > 1.2 * bytes_per_s * frames / rate_hz + _HEADER_BYTES:
        remarks.append("more follows that cannot be read; give joined WAVs one by one")
    by_anyone = tags.get("com.apple.quicktime.creationdate") or tags.get("creation_time", "")
    return Contents(
        track,
        rate_hz,
        frames,
        tuple(remarks),
        lossy,
        by_recorder=recorders_word(tags.get("comment", "")),
        by_anyone=by_anyone,
    )
