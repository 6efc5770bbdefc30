"""Finding a few contours in a contours.csv that is too large to read for them."""

from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress
from typing import BinaryIO

import pandas as pd

from dolphinlab.files.folders import ResultFolder
from dolphinlab.files.mended import with_mended_contours

_SMALL_BYTES = 5_000_000
_HEADER = b"id,time_s,frequency_hz\n"


def _points(stream: BinaryIO, size: int, call: str, places: pd.Index) -> list[tuple[str, float, float]]:
    """A call's points, found by bisection, since they lie together and in the order of the calls."""

    def place_after(byte: int) -> int:
        stream.seek(byte)
        stream.readline()
        name = stream.readline().partition(b",")[0].decode()
        return places.get_loc(name) if name else len(places)

    stream.seek(bisect_left(range(size), places.get_loc(call), key=place_after))
    stream.readline()
    points = []
    while (cells := stream.readline().decode().split(","))[0] == call:
        points.append((call, float(cells[1]), float(cells[2])))
    return points


def look_up_contours(result: ResultFolder, call_ids: pd.Index, wanted: Iterable[str]) -> pd.DataFrame:
    """As `result.contours(wanted)`, for whistles. `call_ids` holds every id, in the order of calls.csv."""
    path, wanted = result.folder / "contours.csv", list(dict.fromkeys(wanted))
    mended = {name: call for name, call in result.corrections.mended.items() if name in wanted}
    # A file that the user has sorted or saved anew is read whole.
    with suppress(OSError, KeyError, ValueError, IndexError), path.open("rb") as stream:
        if (size := path.stat().st_size) > _SMALL_BYTES and stream.readline() == _HEADER:
            found = [_points(stream, size, call, call_ids) for call in wanted if call not in mended]
            if all(len(points) > 1 for points in found):
                rows = [point for points in found for point in points]
                return with_mended_contours(
                    pd.DataFrame(rows, columns=["id", "time_s", "frequency_hz"]), mended
                )
    return result.contours(wanted)
