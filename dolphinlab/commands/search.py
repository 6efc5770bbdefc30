"""`dolphinlab search`: the calls most like a call, a clip or a box, in one study or several."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import pandas as pd

from dolphinlab.arguments import checked
from dolphinlab.commands.analysis import Folder
from dolphinlab.commands.holdings import Holdings
from dolphinlab.commands.own_folder import claim_own
from dolphinlab.discovery.calls.boxes import Box, measure_box
from dolphinlab.discovery.calls.excerpts import Recording
from dolphinlab.discovery.calls.measurements import CLICKS
from dolphinlab.discovery.calls.survey import survey_clip
from dolphinlab.discovery.lone_calls import Lone, line_in_frames
from dolphinlab.discovery.patterns.dtw import References
from dolphinlab.discovery.repertoire import Repertoire
from dolphinlab.discovery.sound.scales import Scales
from dolphinlab.discovery.sound.spectrogram import Sound
from dolphinlab.errors import InputError
from dolphinlab.files.analysed_audio import AnalysedAudio
from dolphinlab.files.arrays import named_files
from dolphinlab.files.atomic import write_text
from dolphinlab.files.audio import Paths, open_audio
from dolphinlab.files.contour_lookup import look_up_contours
from dolphinlab.files.folders import ResultFolder
from dolphinlab.files.repertoires import REPERTOIRE, load, read_descriptions
from dolphinlab.files.tables import match_files, write_table
from dolphinlab.settings import Settings
from dolphinlab.threads import in_threads

log = logging.getLogger("dolphinlab")
Like = Folder | tuple
MOST = 1000  # calls that a search returns
_SHOWN = 40
_AT_ONCE = 5000  # descriptions, which bounds the memory
_SPARE = 20  # calls of each study that are measured again, beyond those asked for
_COLUMNS = ["distance", "study", "id", "file", "onset_s", "offset_s", "low_hz", "high_hz", "kind", "type"]
_NO_CLICKS = "A click train has no shape to compare. Select trains by their click_rate_hz in calls.csv."


@dataclass(frozen=True, eq=False)
class Shelf:
    """What a search needs of one study."""

    name: str
    calls: pd.DataFrame
    ids: pd.Index  # of the descriptions
    descriptions: np.ndarray
    repertoire: Repertoire
    settings: Settings
    audio: AnalysedAudio
    contours_of: Callable[[Sequence[str]], pd.DataFrame]

    @classmethod
    def of(cls, study: Folder | Holdings, number: int, audio: Paths | None = None) -> Self:
        if isinstance(study, Holdings):
            name, points = study.folder.name if study.folder else f"study {number}", study.contours
            if not study.repertoire:
                raise InputError(f"There are no calls to search in {name}.")
            ids, descriptions = pd.Index(study._described["id"].astype(str)), study._described["description"]
            parts = study.repertoire, study.settings, study.audio, lambda own: points[points["id"].isin(own)]
            return cls(name, study.calls, ids, descriptions, *parts)
        result = ResultFolder(study, audio)
        if not (result.folder / REPERTOIRE).exists():
            raise InputError(f"There are no calls to search in {study}.")
        repertoire = load(result.folder / REPERTOIRE, Repertoire)  # no correction changes how it describes
        ids, descriptions = read_descriptions(result.folder)
        settings, contours_of = Settings.from_record(result.run), partial(look_up_contours, result, ids)
        return cls(str(study), result.calls, ids, descriptions, repertoire, settings, result, contours_of)

    def describes_like(self, other: "Shelf") -> bool:
        """Whether their descriptions can be compared, as those of a study and its annotations can."""
        ours, theirs = self.repertoire, other.repertoire
        return np.array_equal(ours.axes, theirs.axes) and np.array_equal(ours.centre, theirs.centre)

    def nearest(self, description: np.ndarray, count: int, but: str = "") -> pd.DataFrame:
        """The calls whose stored descriptions lie nearest. Every one is compared."""
        rows = self.ids.get_indexer(self.calls["id"])
        able = (rows >= 0) & (self.calls["kind"] != "clicks") & (self.calls["id"] != but)
        rows = rows[able]
        parts = (self.descriptions[rows[i : i + _AT_ONCE]] for i in range(0, len(rows), _AT_ONCE))
        distances = np.concatenate([[], *(_distances(description, part) for part in parts)])
        return self.calls[able].assign(distance=distances, study=self.name).nsmallest(count, "distance")

    def lines(self, calls: pd.DataFrame) -> dict[str, pd.DataFrame]:
        return dict(list(self.contours_of(calls["id"][calls["kind"] == "tonal"].tolist()).groupby("id")))

    def again(self, call: Any, contour: pd.DataFrame | None, repertoire: Repertoire) -> np.ndarray:
        """One of these calls as another repertoire describes it: by its contour if it can, or its sound."""
        scales, line_hz = repertoire.scales, np.empty(0, np.float32)
        if contour is not None:
            line_hz = line_in_frames(contour["time_s"].to_numpy(), contour["frequency_hz"].to_numpy(), scales)
            if repertoire.draws_whistles and not repertoire.describer:
                return Lone.of(line_hz).described_by(repertoire)
        origin = self.audio.identify(call.file)
        box = None if self.settings.clips else Box(call.onset_s, call.offset_s, call.low_hz, call.high_hz)
        heard = _hear(origin.path, origin.channel, box, scales)
        if contour is None:  # it was no whistle then, so it is none now
            heard = Lone.of(line_hz, heard.ratio)
        return heard.described_by(repertoire)


def _distances(description: np.ndarray, others: np.ndarray) -> np.ndarray:
    return References(others.astype(np.float32)).distances(description[None].astype(np.float32))[0]


def _hear(path: Path, channel: int, box: Box | None, scales: Scales, *, asked: bool = False) -> Lone:
    """The call in a box or, without one, in a whole clip."""
    audio = open_audio(path, channel)
    sound = Sound(audio.rate_hz, audio.frames, audio.blocks)
    if box is None:
        if asked and audio.duration_s > 3 * scales.max_call_s:
            raise InputError(f"{path.name} is too long for one call. Say where it is: onset_s and offset_s.")
        clip = Recording(sound, survey_clip(sound, scales))
        return Lone.of(clip.survey.line_hz(0), next(clip.excerpts(clip.spans(), scales)))
    if asked and box.onset_s >= audio.duration_s:
        raise InputError(f"{path.name} ends at {audio.duration_s:g} s, before the box begins.")
    if asked and (box.low_hz >= scales.high_hz or box.high_hz <= scales.low_hz):
        raise InputError(f"The box lies outside the band of {scales.low_hz:g} to {scales.high_hz:g} Hz.")
    boxed = measure_box(sound, scales, box)
    if asked and boxed.call["kind"] == CLICKS:
        raise InputError(_NO_CLICKS)
    return Lone.of(boxed.line_hz, boxed.recording(sound, scales).alone(0, boxed.ratio, scales))


def _box(onset_s: float | None, offset_s: float | None, *band_hz: float | None) -> Box | None:
    if all(edge is None for edge in (onset_s, offset_s, *band_hz)):
        return None
    if onset_s is None or offset_s is None or not 0 <= onset_s < offset_s < np.inf:
        raise InputError("A box needs onset_s and offset_s, with 0 <= onset_s < offset_s.")
    box = Box(onset_s, offset_s, *np.array(band_hz, float))
    if box.low_hz >= box.high_hz:
        raise InputError("low_hz must be below high_hz.")
    return box


def _sound_of(like: Like, shelves: Sequence[Shelf], channel: int | None, scratch: Path) -> tuple[Path, int]:
    """The file and the channel that are meant by an array, a path, or the name of a study's recording."""
    if isinstance(like, tuple):
        return named_files(like, scratch)["samples"], channel or 1
    if (path := Path(like).expanduser()).is_file():
        origins = (origin for shelf in shelves for origin in shelf.audio.origins.values())
        channels = [one.channel for one in origins if os.path.realpath(one.path) == os.path.realpath(path)]
        return path, channel or [*channels, 1][0]
    for shelf in shelves:
        if file := match_files([str(like)], shelf.audio.origins).get(str(like)):
            origin = shelf.audio.identify(file)
            return origin.path, channel or origin.channel
    raise InputError(f"{str(like)!r} is not the id of a call, a recording of these studies, or a file.")


def _on_one_scale(shelf: Shelf, calls: pd.DataFrame, asked: np.ndarray, common: Repertoire) -> pd.DataFrame:
    """These calls with their distances by the `common` repertoire, less those that it cannot describe."""
    lines = shelf.lines(calls)
    drawn = calls["id"].isin(list(lines)) & (common.draws_whistles and not common.describer)
    able = np.array([ok or shelf.audio.has_audio(file) for ok, file in zip(drawn, calls["file"])], bool)
    if not able.all():
        log.warning(
            f"{(~able).sum()} calls of {shelf.name} are left out: to compare them with another study's needs "
            "their audio. Say where it lies, or search that study alone."
        )
    rows = list(calls[able].itertuples())
    described = list(in_threads(lambda call: shelf.again(call, lines.get(call.id), common), rows))
    return calls[able].assign(distance=_distances(asked, np.array(described)) if rows else np.nan)


class Matches:
    """The `calls` that a search found, nearest first. In a notebook, they show themselves with players."""

    def __init__(
        self, shelves: Sequence[Shelf], like: Like, box: Box | None, channel: int | None, top: int
    ) -> None:
        if not 1 <= top <= MOST:
            raise InputError(f"top must lie between 1 and {MOST}, not {top}.")
        if len(presets := {shelf.settings.preset for shelf in shelves}) > 1:
            raise InputError(
                f"These studies have different presets ({', '.join(sorted(presets))}), so their calls are "
                "seen on different scales of time and frequency. Search each by itself."
            )
        self._shelves = shelves
        home = next(
            (one for one in shelves if isinstance(like, str) and (one.calls["id"] == like).any()), None
        )
        with TemporaryDirectory() as scratch:
            if home:
                describe = self._known_call(home, str(like), box)
            else:
                hear = cache(
                    partial(_hear, *_sound_of(like, shelves, channel, Path(scratch)), box, asked=True)
                )
                describe = lambda repertoire: hear(repertoire.scales).described_by(repertoire)  # noqa: E731
            found = self._search(describe, home, str(like) if home else "", top)
        found = [calls[_COLUMNS].assign(shelf=i) for i, calls in enumerate(found) if len(calls)]
        if not found:
            raise InputError("These studies hold no other call that can be compared.")
        calls = pd.concat(found, ignore_index=True).nsmallest(top, "distance").reset_index(drop=True)
        self._on_shelf = calls.pop("shelf")
        self.calls = calls.assign(distance=calls["distance"].astype(float).round(3))

    @staticmethod
    def _known_call(home: Shelf, name: str, box: Box | None) -> Callable[[Repertoire], np.ndarray]:
        row = home.calls[home.calls["id"] == name]
        call = next(row.itertuples())
        if box:
            raise InputError("A call has its own times and band. For another box, name the recording.")
        if call.kind == "clicks":
            raise InputError(_NO_CLICKS)
        return lambda repertoire: home.again(call, home.lines(row).get(name), repertoire)

    def _search(
        self, describe: Callable[[Repertoire], np.ndarray], home: Shelf | None, name: str, top: int
    ) -> list[pd.DataFrame]:
        """Each study's nearest calls.

        A study has its own codebook and axes, and drops whatever its own calls do not vary in. So its
        distances only choose its best few, and all those are then described alike, with nothing dropped.
        """
        shelves, found = self._shelves, []
        alike = all(shelf.describes_like(shelves[0]) for shelf in shelves)
        for shelf in shelves:
            if home and shelf.describes_like(home) and name in home.ids:
                asked = home.descriptions[home.ids.get_loc(name)]
            else:
                asked = describe(shelf.repertoire)
            found.append(shelf.nearest(asked, top if alike else top + _SPARE, name if shelf is home else ""))
        if alike:
            return found
        first = max((shelf.repertoire for shelf in shelves), key=lambda one: one.draws_whistles)
        common = replace(first, axes=np.eye(len(first.centre), dtype=np.float32))
        asked = describe(common)
        return [_on_one_scale(shelf, calls, asked, common) for shelf, calls in zip(shelves, found)]

    def _repr_html_(self) -> str:
        from dolphinlab.views.cards import Card, cards  # slow to import

        shown, several = {}, len(self._shelves) > 1
        for number, calls in self.calls.head(_SHOWN).groupby(self._on_shelf):
            shelf = self._shelves[number]
            lines = shelf.lines(calls)
            for row, call in calls.iterrows():
                detail = " · ".join([call.type or "untyped", *[call.study] * several, call.id])
                shown[row] = Card(shelf.audio, call, f"{call.distance:.2f}", detail, lines.get(call.id))
        more = f"<p>These are the first {_SHOWN} of {len(self.calls)}.</p>" * (len(self.calls) > _SHOWN)
        return cards(shown[row] for row in sorted(shown)) + more

    def __repr__(self) -> str:
        return self.calls.drop(columns=["low_hz", "high_hz"]).to_string(index=False)

    @checked
    def save(self, folder: Folder, *, report: bool = True, overwrite: bool = False) -> Path:
        """Write matches.csv to a folder, with report.html if `report`, and return its path."""
        folder = Path(folder).expanduser()
        run = {"command": "search", "matches": hashlib.sha256(self.calls.to_csv().encode()).hexdigest()}
        with claim_own(folder, run, ["matches.csv", "report.html"], overwrite=overwrite) as claimed:
            write_table(self.calls, claimed.draft / "matches.csv")
            if report:
                from dolphinlab.views.pages import page  # slow to import

                heading = "<h1>The most alike calls</h1><p>Nearest first, each with its distance.</p>"
                write_text(claimed.draft / "report.html", page("Search", heading + self._repr_html_()))
            claimed.publish()
        return folder


def find(
    studies: Iterable[Folder | Holdings],
    like: Like,
    edges: Sequence[float | None],
    channel: int | None,
    top: int,
    audio: Paths | None = None,
) -> Matches:
    """The work behind `search` and `Study.search`."""
    box, shelves = _box(*edges), [Shelf.of(study, i, audio) for i, study in enumerate(studies, 1)]
    if not shelves:
        raise InputError("Name at least one study to search.")
    names = [shelf.name for shelf in shelves]
    shelves = [
        replace(shelf, name=f"{shelf.name} ({i})") if names.count(shelf.name) > 1 else shelf
        for i, shelf in enumerate(shelves, 1)
    ]
    return Matches(shelves, like, box, channel, top)


@checked
def search(
    studies: Paths,
    like: Like,
    out: Folder | None = None,
    *,
    onset_s: float | None = None,
    offset_s: float | None = None,
    low_hz: float | None = None,
    high_hz: float | None = None,
    channel: int | None = None,
    top: int = 10,
    audio: Paths | None = None,
    report: bool = True,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Return the calls that are most like an example, nearest first, with their `distance`.

    `Study.search` does the same, and shows them with players.

    studies: one result folder or several, of one preset. Their corrections apply.
    like: a call's id; or a clip of one call, as a file or `(samples, rate_hz)`; or a recording, with a box.
    out: a folder for matches.csv. With none, nothing is written.
    onset_s, offset_s, low_hz, high_hz: the box. A band tells a whistle from others that sound with it.
    channel: of the clip or recording, counted from 1; by default, the one that was analysed, or the first.
    top: how many calls to return.
    audio: where the studies' recordings lie, if they have moved.
    report: also write report.html to `out`, to see and hear them.
    overwrite: replace a different search in `out`.
    """
    folders = [studies] if isinstance(studies, str | os.PathLike) else list(studies)
    matches = find(folders, like, (onset_s, offset_s, low_hz, high_hz), channel, top, audio)
    if out is not None:
        matches.save(out, report=report, overwrite=overwrite)
    return matches.calls
