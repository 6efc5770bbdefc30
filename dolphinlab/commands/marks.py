"""What the user has marked: `examples` to learn from, and `calls` to take in place of detection."""

import logging
import os
from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from dolphinlab.commands.recordings import Recordings, Source, check
from dolphinlab.commands.workers import fingerprint
from dolphinlab.discovery.calls.boxes import Box, outside_band
from dolphinlab.discovery.calls.survey import MAX_CLIP_FRAMES
from dolphinlab.discovery.repertoire import call_ids
from dolphinlab.discovery.result_tables import calls_table
from dolphinlab.discovery.sampling import Examples, Named, Sample
from dolphinlab.discovery.scoring import candidates, one_to_one
from dolphinlab.errors import InputError
from dolphinlab.files.annotations import check_ends, read_annotations
from dolphinlab.files.audio import open_audio
from dolphinlab.files.claims import RUN
from dolphinlab.files.columns import Columns, choosing
from dolphinlab.files.examples import are_noise, read_examples
from dolphinlab.files.folders import ResultFolder
from dolphinlab.files.metadata import Table
from dolphinlab.files.ownership import digest
from dolphinlab.files.tables import column_key, write_table
from dolphinlab.settings import Settings

log = logging.getLogger("dolphinlab")
BOX = list(Box._fields)
_WHOLE = 0.99  # an example that fills this share of its file is a clip
# Such labels tell a call from noise, or one kind of sound from another. Alone, they name no type.
_KINDS = {"signal", "call", "sound", "whistle", "tonal", "pulsed", "burst", "burst_pulse", "buzz", "click"}
_KINDS |= {"click_train", "syllable", "song", "dolphin", "orca", "bird", "1", "true", "positive"}


def with_silent(boxes: pd.DataFrame, recordings: pd.DataFrame) -> pd.DataFrame:
    """With a row of only its name for each analysed recording without a box, which says that it is silent."""
    silent = recordings["status"].str.startswith("ok") & ~recordings["file"].isin(boxes["file"])
    return pd.concat([boxes, recordings.loc[silent, ["file"]]], ignore_index=True)


def _as_file(source: Table, target: Path, *, with_paths: bool) -> Path:
    """A table in memory, or the corrected calls of a result folder, as a file that the readers take."""
    if not isinstance(source, pd.DataFrame):
        path = Path(source).expanduser()
        folder = path.parent if path.name == "calls.csv" else path
        if not ((folder / RUN).is_file() and (folder / "calls.csv").is_file()):
            return path
        result = ResultFolder(folder)
        source = result.calls[["file", *BOX, "type"]]
        if with_paths:
            found = {name: str(audio) for name, audio in result.paths.items() if audio.exists()}
            source = source.replace({"file": found})
        else:
            source = with_silent(source, result.recordings)
    write_table(source, target)
    return target


def _tidy(table: pd.DataFrame, channel: int) -> pd.DataFrame:
    """With a band and a channel, stated or not, and with `name`: the label, where it names a type."""
    table = table.reindex(columns=[*dict.fromkeys([*table, *BOX, "channel"])])
    kinds = {column_key(label).removesuffix("s") for label in table["type"][~table["noise"]].unique()} - {""}
    if only_kinds := bool(kinds) and kinds <= _KINDS:
        log.info("The labels tell only the kind of sound, so they name no type.")
    names = "" if only_kinds else table["type"].mask(table["noise"], "")
    return table.assign(channel=table["channel"].fillna(channel).astype(int), name=names)


@dataclass
class Marks:
    examples: pd.DataFrame | None = None
    boxes: pd.DataFrame | None = None  # in order of file and onset
    unread: frozenset[str] = frozenset()  # recordings of which the boxes say nothing
    facts: dict[str, Any] = field(default_factory=dict)  # for run.json
    _marked: list[pd.DataFrame] = field(default_factory=list)  # rows with the `id` of their call

    @classmethod
    def read(
        cls,
        files: Mapping[str, Path],
        settings: Settings,
        scratch: Path,
        *,
        examples: Table | None = None,
        calls: Table | None = None,
        noise: str | Iterable[str] | None = None,
        columns: Columns = None,
    ) -> Self:
        labels = [noise] if isinstance(noise, str) else [] if noise is None else list(noise)
        if labels and examples is None and calls is None:
            raise InputError("--noise names labels among the --examples, and there are no examples.")
        if calls is not None and (settings.clips or settings.sensitivity != 1 or settings.skip_s):
            raise InputError(
                "With your own calls nothing is detected, so clips, sensitivity and skip_s cannot apply."
            )
        tables = {}
        with choosing(columns) as chosen:
            if examples is not None:
                path = _as_file(examples, scratch / "examples.csv", with_paths=True)
                tables["examples"] = read_examples(path, files, columns=chosen)
            of_examples = {ours: chosen[ours] for ours in sorted(chosen.found)}
            if calls is not None:
                path = _as_file(calls, scratch / "boxes.csv", with_paths=False)
                tables["calls"] = read_annotations(path, files, columns=chosen)
        every_label = pd.Series([label for table in tables.values() for label in table["type"]], dtype=str)
        noises = set(every_label[are_noise(every_label, labels)]) if tables else set()
        marks = cls(facts={"examples": None})
        for name, table in tables.items():
            tidy = _tidy(table.assign(noise=table["type"].isin(noises)), settings.channel)
            if name == "calls":
                covered = set(table.attrs["files"]).difference(table.attrs["unread"], table.attrs["doubtful"])
                marks._take_boxes(tidy, files, settings, files.keys() - covered)
            else:
                marks._take_examples(tidy)
        if isinstance(examples, str | os.PathLike):  # how to read them again, without the boxes' own words
            marks.facts["examples_from"] = {
                "examples": os.path.abspath(os.path.expanduser(examples)),
                "noise": sorted(noises.intersection(tables["examples"]["type"])),
                "columns": of_examples,
            }
        return marks

    def _take_examples(self, table: pd.DataFrame) -> None:
        digests = {path: digest(path) for path in table["path"].unique()}
        rows = table[[*BOX, "channel", "type", "noise"]].assign(sound=table["path"].map(digests))
        self.examples, self.facts["examples"] = table, fingerprint(rows.to_numpy().tolist())

    def _take_boxes(
        self, table: pd.DataFrame, files: Mapping[str, Path], settings: Settings, unread: set[str]
    ) -> None:
        wanted, channel, scales = ~table["noise"], settings.channel, settings.scales
        for reason, lost in {
            "in recordings that were not given": ~table["file"].isin(list(files)),
            f"in another channel than {channel}; see --channel": table["channel"] != channel,
            "at one instant, which serves only for --examples": table["onset_s"] == table["offset_s"],
            f"outside the band of {scales.low_hz:g} to {scales.high_hz:g} Hz": outside_band(table, scales),
        }.items():
            if (lost := wanted & lost).any():
                first = table[lost].iloc[0]
                problem = (
                    f"{lost.sum()} of your calls lie {reason}, such as {first['file']} (row {first['row']})."
                )
                if lost.sum() == wanted.sum():
                    raise InputError(f"All {problem}")
                log.warning(f"Left out: {problem}")
                wanted &= ~lost
        boxes = table[wanted].sort_values(["file", "onset_s"], kind="stable", ignore_index=True)
        if len(boxes) > 1 and boxes["type"].nunique() == 1:  # one label for all tells no types apart
            boxes["name"] = ""
        self.boxes, self.unread = boxes, frozenset(unread)
        self.facts["calls"] = fingerprint(boxes[["file", *BOX, "type"]].to_numpy().tolist(), sorted(unread))

    def into(self, checked: Mapping[str, Source | str]) -> dict[str, Source | str]:
        """The sources, each with its boxes if the calls are given."""
        if self.boxes is None:
            return dict(checked)
        checked = {**checked, **dict.fromkeys(self.unread & checked.keys(), "your calls do not cover it")}
        sources = {name: source for name, source in checked.items() if isinstance(source, Source)}
        durations_s = {name: source.audio.duration_s for name, source in sources.items()}
        self.boxes = check_ends(self.boxes[self.boxes["file"].isin(list(sources))], durations_s)
        rows, boxes = self.boxes.groupby("file").indices, self.boxes[BOX].to_numpy(float)
        return checked | {name: replace(sources[name], boxes=boxes[rows.get(name, [])]) for name in sources}

    def _surveyed(self, recordings: Recordings) -> tuple[pd.DataFrame, Recordings]:
        """The examples with a `file` for each sound and channel: the study's name, where it has one."""
        assert self.examples is not None
        ours = {os.path.realpath(source.audio.path): name for name, source in recordings.sources.items()}
        table, scales, sources = self.examples.copy(), recordings.scales, {}
        for (path, channel), rows in table.groupby(["path", "channel"], sort=False):
            name = ours.get(os.path.realpath(path)) if channel == recordings.settings.channel else None
            if name:
                source: Source | str = recordings.sources[name]
            else:
                duration_s = open_audio(path).duration_s
                whole = (rows["offset_s"] - rows["onset_s"]).max() > _WHOLE * duration_s
                source = check(
                    path, channel, scales, bool(whole) and scales.frames(duration_s) < MAX_CLIP_FRAMES
                )
            if isinstance(source, str):
                log.warning(f"The examples in {path.name} are left out: {source}")
            else:
                name = name or f"example {source.audio.sha256} {channel}"
                sources[name] = source
            table.loc[rows.index, "file"] = name or ""
        table = table[table["file"].isin(list(sources))]
        if table.empty:
            raise InputError("None of the examples can be analysed.")
        return table.sort_values(["file", "onset_s"], kind="stable", ignore_index=True), recordings.beside(
            sources
        )

    def teach(self, recordings: Recordings) -> tuple[Examples | None, Named | None]:
        """The examples as stretches for the paper's forest, and the calls whose labels name types."""
        examples, found_in = None, ChainMap[str, Any](recordings)  # type: ignore[arg-type]
        if self.boxes is not None:
            self._note(self.boxes.assign(call=self.boxes.groupby("file").cumcount(), box=True), recordings)
        if self.examples is not None:
            table, surveyed = self._surveyed(recordings)
            examples = _stretches(table, surveyed)
            matched, missed = _matched(table[table["name"] != ""], surveyed)
            boxed = {
                f"boxed {name}": replace(surveyed.sources[name], boxes=rows[BOX].to_numpy(float))
                for name, rows in missed.groupby("file")
            }
            missed = missed.assign(file="boxed " + missed["file"], call=missed.groupby("file").cumcount())
            self._note(matched.assign(box=False), surveyed)
            self._note(missed.assign(box=False), traced := recordings.beside(boxed))
            found_in.maps += [surveyed, traced]  # type: ignore[list-item]
        if not self._marked:
            return examples, None
        named = (
            pd.concat(self._marked).query("name != ''").drop_duplicates("id").sort_values(["file", "call"])
        )
        sample = Sample(
            named["file"].to_numpy(object), named[["start", "stop"]].to_numpy(), named["call"].to_numpy()
        )
        return examples, Named(found_in, sample, *(named[n].to_numpy(str) for n in ("name", "id", "kind")))

    def _note(self, table: pd.DataFrame, recordings: Recordings) -> None:
        """Keep marks that know their `call` among those of their recording."""
        if len(table):
            records = [recordings[name].survey.calls[rows["call"]] for name, rows in table.groupby("file")]
            ids = [
                call_ids(name, own, recordings.scales) for name, own in zip(np.unique(table["file"]), records)
            ]
            calls = np.concatenate(records)
            kinds = calls_table(calls, recordings.scales)["kind"].to_numpy()
            self._marked.append(
                table.assign(id=np.concatenate(ids), start=calls["start"], stop=calls["stop"], kind=kinds)
            )

    def onto(self, calls: pd.DataFrame) -> pd.DataFrame:
        """The calls with what the user said: a `label`, its type and, for a box, its times and band."""
        if not self._marked:
            return calls
        marked = pd.concat(self._marked).drop_duplicates("id").set_index("id").reindex(calls["id"])
        marked, calls = marked.set_axis(calls.index), calls.copy()
        named, boxed = marked["name"].fillna("") != "", marked["box"].eq(True)
        calls["type"], calls["confidence"] = (
            calls["type"].mask(named, marked["name"]),
            calls["confidence"].mask(named, 1.0),
        )
        for edge in BOX:
            calls[edge] = calls[edge].mask(boxed & marked[edge].notna(), marked[edge])
        calls["duration_s"] = (calls["offset_s"] - calls["onset_s"]).round(6)
        return calls.assign(label=marked["type"].fillna("").astype(str))


def _stretches(table: pd.DataFrame, surveyed: Recordings) -> Examples:
    hop_s = surveyed.scales.hop_s
    lengths = table["file"].map({name: recording.survey.frames for name, recording in surveyed.items()})
    starts = np.minimum(table["onset_s"] // hop_s, lengths - 1)
    spans = np.column_stack([starts, np.clip(np.ceil(table["offset_s"] / hop_s), starts + 1, lengths)])
    sample = Sample(table["file"].to_numpy(object), spans.astype(int), np.full(len(table), -1))
    noise = table["noise"].to_numpy(bool)
    named = ", ".join(sorted(set(table["type"][noise]))) or "none is labelled as such"
    log.info(f"Learning from {(~noise).sum()} examples of calls and {noise.sum()} of noise ({named}).")
    return Examples(surveyed, sample[~noise], sample[noise])


def _matched(table: pd.DataFrame, surveyed: Recordings) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The examples that are a detected `call`, and the rest. A detection's edges are like its kin's."""
    calls = np.zeros(len(table), int)  # a clip has only one
    for name, rows in table.groupby("file").indices.items():
        if not surveyed.sources[name].clip:
            found = calls_table(surveyed[name].survey.calls, surveyed.scales, files=name)
            calls[rows] = one_to_one(candidates(table.iloc[rows], found, by_band=True), len(rows), len(found))
    return table.assign(call=calls)[calls >= 0], table[calls < 0]
