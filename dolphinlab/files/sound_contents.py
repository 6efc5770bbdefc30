"""What every reader of sound gives: `wave_files` where libsndfile does well, and else `tracks`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dolphinlab.errors import InputError

CUT_SHORT = "cut short, analysed as far as it goes"
DAMAGED = "damaged"
Piece = tuple[int, np.ndarray]  # where some samples start, and these samples


class Decoder(Protocol):
    def pieces(self, start: int, stop: int) -> Iterator[Piece]:
        """Pieces in order that cover `start` to `stop`, and maybe more. Between them nothing was recorded."""


@dataclass(frozen=True)
class Contents:
    """What one channel of a file really holds, at its true rate."""

    decoder: Decoder
    rate_hz: int
    frames: int
    remarks: tuple[str, ...] = ()
    lossy: bool = False
    triggered: bool = False  # the recorder listened throughout, and stored only what was loud
    by_recorder: str = ""  # texts that may hold the start time; see `start_times`
    by_anyone: str = ""


def no_channel(channel: int, channels: int) -> InputError:
    return InputError(f"has no channel {channel}: it has {channels}, counted from 1.")


def longer_than(stated_s: float) -> str:
    return f"its header gives only {stated_s:.1f} s, but all of it is analysed"


def recorders_word(comment: str) -> str:
    """A comment if it is AudioMoth's. Any other may name any date."""
    return comment if comment.startswith("Recorded at ") else ""
