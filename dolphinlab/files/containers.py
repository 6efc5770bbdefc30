"""Opening a video or a compressed file with PyAV, and finding a packet in it again."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import av

_BY_BYTE = ("mp3", "aac", "ac3", "eac3", "amr", "flac", "mpegts")  # these cannot seek to an exact time
_BY_TIME = ("mov", "matroska", "ogg", "wv", "caf", "avi", "asf", "ape", "mxf", "mpeg", "wav", "aiff")
# Whatever a file is called, it may be a playlist. Only these containers open, and nothing that they name.
_ONLY_THIS_FILE = {"format_whitelist": ",".join(_BY_BYTE + _BY_TIME), "protocol_whitelist": "none"}


class Mark(NamedTuple):
    """By what a packet is found again."""

    place: int  # a byte or a timestamp
    checksum: int
    number: int  # counted from the first packet


class _Reader:
    """A container that can rest between uses, and then holds no file open. Opening a long video is slow."""

    def __init__(self, path: Path) -> None:
        self.path, self.name, self.position = path, f"sound{path.suffix}", 0
        self.container: Any = None

    def read(self, count: int) -> bytes:
        return self.file.read(count)

    def seek(self, offset: int, whence: int = 0) -> int:
        return self.file.seek(offset, whence)

    def tell(self) -> int:
        return self.file.tell()

    @contextmanager
    def opened(self) -> Iterator[Any]:
        with self.path.open("rb") as self.file:
            self.file.seek(self.position)
            if self.container is None:
                source: Any = self
                self.container = av.open(source, container_options=_ONLY_THIS_FILE)
            try:
                yield self.container
            finally:
                self.position = self.file.tell()


_resting: deque[tuple[object, _Reader]] = deque(maxlen=6)
_resting_lock = threading.Lock()


@contextmanager
def borrowed(path: Path, owner: object) -> Iterator[Any]:
    """A container that this `owner` may have used before, and that is anywhere in its file."""
    with _resting_lock:
        if entry := next((one for one in _resting if one[0] is owner), None):
            _resting.remove(entry)
    entry = entry or (owner, _Reader(path))
    try:
        with entry[1].opened() as container:
            yield container
    finally:
        with _resting_lock:
            _resting.append(entry)


@contextmanager
def opened_anew(path: Path) -> Iterator[Any]:
    with _Reader(path).opened() as container, container:
        yield container


def packets_of(container: Any, stream: Any) -> Iterator[Any]:
    if "mov" in container.format.name:  # leave the picture unread
        for other in container.streams:
            if other.index != stream.index:
                other.discard = type(other.discard).all
    with suppress(av.FFmpegError):  # a file that is cut short may end in an error
        yield from (packet for packet in container.demux(stream) if packet.size)


def place_of(container: Any, packet: Any) -> int | None:
    return packet.pos if container.format.name in _BY_BYTE else packet.pts


def packets_from(container: Any, stream: Any, mark: Mark) -> Iterator[Any] | None:
    """The packets from the marked one on, if a seek finds that very packet."""
    for early_s in (0.5, 20):  # a seek goes by the picture, and may land after the sound
        with suppress(av.FFmpegError):
            if container.format.name in _BY_BYTE:
                container.seek(mark.place, unsupported_byte_offset=True)
            else:
                time_s = mark.place * stream.time_base - early_s
                container.seek(max(container.start_time or 0, int(time_s * av.time_base)))
            for packet in (packets := packets_of(container, stream)):
                if (place := place_of(container, packet)) == mark.place and crc32(packet) == mark.checksum:
                    return chain([packet], packets)
                if place is not None and place > mark.place:
                    break
    return None
