"""WAV, FLAC and their kin, read by libsndfile. A header's word on the length is checked against the file."""

import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import soundfile as sf

from dolphinlab.files.recorders import with_chunks, with_triggers
from dolphinlab.files.sound_contents import (
    CUT_SHORT,
    Contents,
    Piece,
    longer_than,
    no_channel,
    recorders_word,
)

_PIECE_FRAMES = 1 << 16
_RIFF = ("WAV", "WAVEX", "RF64")
_BYTE_ORDER = dict.fromkeys([*_RIFF, "W64"], "LITTLE") | dict.fromkeys(["AIFF", "AU", "CAF"], "BIG")
_SAMPLE_BYTES = {"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
_SAMPLE_BYTES |= dict.fromkeys(["PCM_S8", "PCM_U8", "ULAW", "ALAW"], 1)
# libsndfile reads a file that ends early without complaint, and notes it only in its log.
_ENDS_EARLY = re.compile(
    r"^\s*(?:data|SSND|Data Size) *: (\d+) \(should be (\d+)\)|^\*\*\* .*(?:truncated|from 'ds64')",
    re.MULTILINE,
)
_CHUNK_NAME = re.compile(rb"[\w ]{4}")
_TRAILING_CHUNK = re.compile(rb"LIST|guan|wamd|bext|iXML|id3 |ID3 |cue ")
_UNREAD = "more follows than its header gives, and cannot be read; repair it in an audio editor"
_TAGS = (b"ID3", b"TAG", b"APETAGEX")
_TAIL_BYTES = 1 << 16
_FAR_BEYOND = 4
_PROBES = 64  # places that must all be zero in padding


def _sound_file(path: Path) -> sf.SoundFile:
    name = str(path)  # on Windows, soundfile opens a name beyond ASCII only if it is given as text
    try:
        name.encode(sys.getfilesystemencoding())
    except UnicodeEncodeError:  # a name in another encoding than the system's opens only as bytes
        return sf.SoundFile(os.fsencode(name))
    return sf.SoundFile(name)


@dataclass(frozen=True)
class AsDeclared:
    path: Path
    channel: int

    def pieces(self, start: int, stop: int) -> Iterator[Piece]:
        with _sound_file(self.path) as file:
            if start:
                file.seek(start)
            # libsndfile's own conversion to floats takes longer than all the reading.
            kind, step = ("int16", 2**-15) if file.subtype == "PCM_16" else ("float32", 1)
            for at in range(start, stop, _PIECE_FRAMES):
                block = file.read(min(_PIECE_FRAMES, stop - at), dtype=kind, always_2d=True)
                yield at, block[:, self.channel - 1] * np.float32(step)


@dataclass(frozen=True)
class Headerless:
    """Plain samples from `offset` on, past the end that the header gives."""

    path: Path
    channel: int
    offset: int
    frame_bytes: int
    layout: dict[str, Any]

    def pieces(self, start: int, stop: int) -> Iterator[Piece]:
        with self.path.open("rb") as stream:
            stream.seek(self.offset + start * self.frame_bytes)
            for at in range(start, stop, _PIECE_FRAMES):
                data = io.BytesIO(stream.read(min(_PIECE_FRAMES, stop - at) * self.frame_bytes))
                block = sf.read(data, dtype="float32", always_2d=True, format="RAW", **self.layout)[0]
                yield at, block[:, self.channel - 1]


def _read(stream: BinaryIO, at: int, count: int) -> bytes:
    stream.seek(at)
    return stream.read(count)


def _chunks(stream: BinaryIO, at: int, size: int) -> Iterator[tuple[bytes, int, int]]:
    """The name, start and end of each RIFF chunk from `at` on, for as long as they look like chunks."""
    while len(head := _read(stream, at, 8)) == 8 and _CHUNK_NAME.match(head):
        if (end := at + 8 + int.from_bytes(head[4:], "little")) > size:
            return
        yield head[:4], at + 8, end
        at = end + (_read(stream, end, 1) == b"\0" and end % 2)  # not every writer pads


def _trailer(stream: BinaryIO, first: int, size: int) -> int:
    """Where the chunks begin that end the file, sought from behind since the data's size may be wrong."""
    first = max(first, size - _TAIL_BYTES)
    for match in _TRAILING_CHUNK.finditer(_read(stream, first, _TAIL_BYTES)):
        if any(end >= size - 1 for _, _, end in _chunks(stream, first + match.start(), size)):
            return first + match.start()
    return size


def _sound_follows(stream: BinaryIO, at: int, size: int) -> bool:
    """Whether the bytes after the declared samples are more samples, and not chunks, a tag or padding."""
    head = _read(stream, at, 24).lstrip(b"\0")[:16]
    if size - at < 16 or head.startswith(_TAGS) or _TRAILING_CHUNK.match(head):
        return False
    lengths = [int.from_bytes(head[4:8], "little"), int.from_bytes(head[4:8], "big")]
    if _CHUNK_NAME.match(head) and (
        min(lengths) <= size - at or head[4:8] == b"\xf3\xac\xd3\x11"
    ):  # or W64's
        return False
    probes = [*range(at, size, max(_TAIL_BYTES, (size - at) // _PROBES)), max(at, size - _TAIL_BYTES)]
    return any(_read(stream, place, _TAIL_BYTES).strip(b"\0") for place in probes)


def _flac_ends_as_declared(stream: BinaryIO, frames: int, size: int) -> bool:
    """Whether the frame that should be the last one lies at the end. Its header holds its number as UTF-8."""
    head = _read(stream, 0, 18)
    block_frames, longest = int.from_bytes(head[10:12], "big"), int.from_bytes(head[15:18], "big")
    if not head.startswith(b"fLaC") or not block_frames or (last := (frames - 1) // block_frames) > 0x10FFFF:
        return False
    number = re.escape(chr(max(0, last)).encode(errors="surrogatepass"))
    return bool(re.search(rb"(?s)\xff\xf8.." + number, _read(stream, max(0, size - longest), longest)))


def unless_overflowing(track: Contents, path: Path, channel: int) -> Contents:
    """An MP3 far beyond full scale overflows PyAV's decoder. That of libsndfile is only worse at seeking."""
    if any(np.abs(samples).max(initial=0) > _FAR_BEYOND for _, samples in track.decoder.pieces(0, 1)):
        with suppress(sf.LibsndfileError), _sound_file(path) as file:
            if file.format == "MP3" and abs(file.frames - track.frames) < track.rate_hz / 10:
                return replace(track, decoder=AsDeclared(path, channel))
    return track


def open_wave(path: Path, channel: int) -> Contents | None:
    """What a file holds, or None if it is not for libsndfile."""
    with path.open("rb") as stream:
        size, magic = path.stat().st_size, stream.read(4)
        if magic not in (b"RIFF", b"RIFX", b"RF64", b"riff", b"FORM", b".snd", b"dns.", b"caff", b"fLaC"):
            return None
        try:
            stream.seek(0)
            with sf.SoundFile(stream) as file:
                form, subtype, frames, channels = file.format, file.subtype, file.frames, file.channels
                layout = {"samplerate": file.samplerate, "channels": channels, "subtype": subtype}
                layout["endian"] = _BYTE_ORDER.get(form) if file.endian == "FILE" else file.endian
                log, comment, offset = file.extra_info, file.comment, stream.tell()
        except sf.LibsndfileError:
            return None
        if not 1 <= channel <= channels:
            raise no_channel(channel, channels)
        if subtype.startswith(("MPEG", "ALAC")) or (
            form == "FLAC" and not _flac_ends_as_declared(stream, frames, size)
        ):
            return None
        contents = Contents(
            AsDeclared(path, channel), layout["samplerate"], frames, by_recorder=recorders_word(comment)
        )
        if any(not match[1] or int(match[1]) > int(match[2]) for match in _ENDS_EARLY.finditer(log)):
            contents = replace(contents, remarks=(CUT_SHORT,))

        frame_bytes = channels * _SAMPLE_BYTES.get(subtype, 0) * (form in _BYTE_ORDER)
        end = offset + frames * frame_bytes
        trailer = _trailer(stream, offset, size) if end < size and form != "FLAC" else size
        if frame_bytes and _sound_follows(stream, end, size) and trailer - end >= frame_bytes:
            decoder = Headerless(path, channel, offset, frame_bytes, layout)
            contents = replace(contents, decoder=decoder, frames=(trailer - offset) // frame_bytes)
            contents = replace(contents, remarks=(longer_than(frames / contents.rate_hz),))
        if form in _RIFF:
            places = [*_chunks(stream, 12, size), *_chunks(stream, trailer, size)]
            data_end = max((stop for name, _, stop in places if name == b"data"), default=size)
            if not frame_bytes and _sound_follows(stream, data_end, size):  # such as ADPCM
                contents = replace(contents, remarks=(_UNREAD,))
            wanted = [place for place in places if place[0] in (b"guan", b"bext", b"harp")]
            chunks = {name: _read(stream, start, stop - start) for name, start, stop in wanted}
            contents = with_chunks(contents, chunks, channels, frame_bytes or 1)
    return with_triggers(contents, path.name) if (channels, subtype) == (1, "PCM_16") else contents
