"""A study: what a notebook user holds."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import pandas as pd
from IPython.display import HTML
from matplotlib.figure import Figure

from dolphinlab.arguments import checked
from dolphinlab.commands.analysis import Folder, Options, rules_in
from dolphinlab.commands.annotate import refuse_same_folder, run_annotation
from dolphinlab.commands.compare import Findings, origin_text
from dolphinlab.commands.contours import (
    only_traced,
    refuse_for_contours,
    settings_of,
    traced_study,
    traces_of,
)
from dolphinlab.commands.discover import run_discovery
from dolphinlab.commands.evaluate import Evaluation
from dolphinlab.commands.holdings import Holdings
from dolphinlab.commands.marks import with_silent
from dolphinlab.commands.reshaping import JOINED, REGROUPED, joined, regrouped, same_types, selected, sources
from dolphinlab.commands.search import Like, Matches, find
from dolphinlab.discovery.calltypes.own_functions import OwnFunction
from dolphinlab.errors import InputError
from dolphinlab.files.arrays import Sounds
from dolphinlab.files.audio import Paths
from dolphinlab.files.columns import Columns, Table
from dolphinlab.files.ownership import digest
from dolphinlab.files.repertoires import save
from dolphinlab.files.tables import write_table
from dolphinlab.files.traces import Traces, are_contours, read_traces
from dolphinlab.settings import DESCRIPTION, GROUPING, Settings
from dolphinlab.views import study_views

log = logging.getLogger("dolphinlab")


class Study(Holdings):
    """Recordings with all that was found in them. Get one from `Study.discover` or `Study.open`.

    calls, contours, patterns, rules, recordings, removed, dense: the tables of a result folder.
    types: each type's calls and stability, and how well your examples of it are named.
    repertoire: what was learned; None if no calls were found.
    descriptions: the numbers by which the calls are compared.
    settings, steps: how the calls were found, and what was done to them since.
    audio: gives `samples(file, onset_s, offset_s)` and `spectrogram(...)` of any stretch.
    folder: the result folder that it was read from or made in, if any.

    A method never changes a study: it returns a new one.

    >>> from dolphinlab.datasets import simulate
    >>> samples, truth = simulate.recording("play", duration_s=20)
    >>> study = Study.discover({"dive 1": (samples, simulate.RATE_HZ)}, Settings(lumping=1.2))
    >>> study.recordings["file"].tolist()
    ['dive 1']
    >>> study.regroup(lumping=3).calls["type"].nunique() < study.calls["type"].nunique()
    True
    >>> picture, player = study.plot("dive 1", 2, 8), study.play(study.calls["id"][0])
    """

    @classmethod
    def _made_by(cls, run: Callable[[Options], Any], options: Options) -> Self:
        if options.out is not None:
            run(options)
            return cls._read(Path(options.out).expanduser())
        scratch = TemporaryDirectory(prefix="dolphinlab-")
        run(replace(options, out=scratch.name, report=False))
        return replace(cls._read(Path(scratch.name)), folder=None, _scratch=(scratch,))

    def _kept(self, options: Options) -> Self:
        """A study that was made in memory, in the folder `options.out` if there is one."""
        if options.out is None:
            return self
        return self._read(self.save(options.out, report=options.report, overwrite=options.overwrite))

    def _with(self, settings: Settings) -> Self:
        """With these settings, which unlike stored ones hold the user's functions."""
        repertoire = self.repertoire and replace(self.repertoire, describer=settings.own("describe"))
        return replace(self, settings=settings, repertoire=repertoire)

    @classmethod
    @checked
    def discover(
        cls,
        audio: Sounds | pd.DataFrame,
        settings: Settings | None = None,
        *,
        out: Folder | None = None,
        examples: Table | None = None,
        noise: str | Iterable[str] | None = None,
        calls: Table | None = None,
        columns: Columns = None,
        scheduler: str | None = None,
        report: bool = True,
        overwrite: bool = False,
    ) -> Self:
        """Find the calls in recordings, and learn their patterns, types and rules.

        audio: files and folders, `(samples, rate_hz)`, or a dictionary of names and either.
            Or traced contours: a table of `id, time_s, frequency_hz` and perhaps `file`, or ARTwarp's files.
        settings: by default, `Settings()`.
        out: a folder to work in and save to, so that a long run can resume. With none, nothing is kept.
        examples, noise, calls, columns, scheduler, report, overwrite: as for `dolphinlab.discover`.
        """
        chosen, options = settings or Settings(), Options(out, scheduler, report, overwrite)
        if are_contours(audio):
            refuse_for_contours(examples=examples, noise=noise, calls=calls, scheduler=scheduler)
            study = traced_study(cls, read_traces(audio, columns), chosen)  # type: ignore[arg-type]
            return study._kept(options)._with(study.settings)
        marked = {"examples": examples, "noise": noise, "calls": calls, "columns": columns}
        study = cls._made_by(lambda how: run_discovery(audio, chosen, how, **marked), options)
        return study._with(chosen)

    @classmethod
    @checked
    def open(
        cls,
        folder: Folder,
        audio: Paths | None = None,
        *,
        describe: Callable[..., Any] | None = None,
        group: Callable[..., Any] | None = None,
    ) -> Self:
        """Read a result folder of any version, with its corrections applied.

        audio: where the recordings lie, if they have moved. Only pictures, players and `redo` need them.
        describe, group: your own functions again, if the study was made with them and is to use them.
        """
        study = cls._read(Path(folder).expanduser(), audio)
        given = {name: own for name, own in {"describe": describe, "group": group}.items() if own}
        for name, function in given.items():
            if OwnFunction.of(function) != study.settings.own(name):
                raise InputError(
                    f"{folder} was not made with this function `{name}`. Its run.json has what was used."
                )
        return study._with(study.settings.change(**given))

    @checked
    def save(self, folder: Folder, *, report: bool = True, overwrite: bool = False) -> Path:
        """Write a result folder, as `dolphinlab discover` does, and return its path.

        report: also write report.html.
        overwrite: replace a different study. A folder with corrections is never replaced.
        """
        self._write(folder := Path(folder).expanduser(), report=report, overwrite=overwrite)
        return folder

    @checked
    def annotate(
        self,
        audio: Sounds | pd.DataFrame,
        *,
        out: Folder | None = None,
        clips: bool | None = None,
        grow: bool = False,
        columns: Columns = None,
        skip_s: float = 0.0,
        channel: int = 1,
        scheduler: str | None = None,
        report: bool = True,
        overwrite: bool = False,
    ) -> Self:
        """The study of new recordings, whose calls get this study's types.

        audio: recordings or traced contours, as for `discover`.
        grow: make new types of calls that fit none. Otherwise nothing is learned.
        columns: your names for the columns of a table of contours.
        out, clips, skip_s, channel, scheduler, report, overwrite: as for `dolphinlab.annotate`.
        """
        refuse_same_folder(self.folder, out)
        options = Options(out, scheduler, report, overwrite)
        if are_contours(audio):
            refuse_for_contours(scheduler=scheduler)
            audio = read_traces(audio, columns)  # type: ignore[arg-type]
        elif columns:
            raise InputError("columns names those of a table of contours, and these are recordings.")
        return self._annotate(audio, options, clips=clips, skip_s=skip_s, channel=channel, grow=grow)

    def _annotate(
        self, audio: Sounds | Traces, options: Options, *, grow: bool = False, **reading: Any
    ) -> Self:
        if not (repertoire := self.repertoire):
            raise InputError("This study has no repertoire: no calls were found to learn one from.")
        if isinstance(audio, Traces):
            settings = settings_of(repertoire, **reading | {"clips": audio.clips})
            study = traced_study(type(self), audio, settings, repertoire, growing=grow)._kept(options)
            return study._with(settings.change(describe=self.settings.describe, group=self.settings.group))
        with TemporaryDirectory() as scratch:
            save(path := Path(scratch, "repertoire.npz"), repertoire)
            source = [digest(path)]
        study = self._made_by(
            lambda how: run_annotation(repertoire, source, audio, how, grow=grow, **reading), options
        )
        return study._with(study.settings.change(describe=self.settings.describe, group=self.settings.group))

    @checked
    def regroup(self, lumping: float | None = None, *, group: Callable[..., Any] | None = None) -> Self:
        """Group the same calls into types anew. It needs no audio, and is quick enough for a slider.

        lumping: more makes fewer types; by default, this study's.
        group: your function from the distances, as [call, call], to a whole number for each call;
            negative for no type.
        """
        if group or lumping is not None:
            return regrouped(
                self, self.settings.change(lumping=1.0 if lumping is None else lumping, group=group)
            )
        return regrouped(self, self.settings)

    @checked
    def redo(self, **changes: Any) -> Self:
        """The study with other `Settings`, such as `sensitivity=2` or `states=5`. Earlier stages are reused.

        For `lumping`, `group` and `rule_threshold` no audio is needed. For any other, the repertoire is
        learned again from this study's recordings.
        """
        old, new = self.settings, self.settings.change(**changes)
        if new.values(through=DESCRIPTION) != old.values(through=DESCRIPTION) or changes.get("describe"):
            return self._relearn(new, changes)
        regroup = new.values(through=GROUPING) != old.values(through=GROUPING) or changes.get("group")
        study = regrouped(self, new) if regroup else self
        if new.rule_threshold == old.rule_threshold:
            return study
        repertoire = study.repertoire and replace(
            study.repertoire, settings=study.repertoire.settings | {"rule_threshold": new.rule_threshold}
        )
        return replace(
            study,
            rules=rules_in(study.calls, study.patterns, new),
            settings=new,
            repertoire=repertoire,
            folder=None,
        )

    def _relearn(self, settings: Settings, changes: Iterable[str]) -> Self:
        if only_traced(self):
            return traced_study(type(self), traces_of(self), settings)
        files, taught = sources(self, unless=changes), self._facts.get("examples_from", {})
        if self._facts.get("examples") and not taught:
            raise InputError("This folder does not say where its examples lie. Give them to Study.discover.")
        if set(self.steps) - {JOINED, REGROUPED}:
            log.warning(
                f"The calls were {', then '.join(self.steps)}. The new study starts from the recordings."
            )
        if self._facts.get("calls"):
            boxes = self.calls.reindex(columns=["file", "onset_s", "offset_s", "low_hz", "high_hz", "label"])
            boxes = with_silent(boxes, self.recordings)
            files = {name: files[name] for name in sorted({*boxes["file"]})}
            taught = taught | {"calls": boxes}
        options = Options(earlier=self._earlier)
        study = self._made_by(lambda how: run_discovery(files, settings, how, **taught), options)
        return study._with(settings)

    @checked
    def select(self, recordings: str | Iterable[str] | None = None, *, where: str | None = None) -> Self:
        """A part of the study, with the same types.

        recordings: the names of those to keep; by default, all.
        where: which calls to keep, as for `DataFrame.query`: "confidence > 0.8 and kind == 'tonal'".
            A recording that loses all its calls stays, and counts as searched.
        """
        return selected(self, [recordings] if isinstance(recordings, str) else recordings, where)

    @checked
    def join(self, other: "Study") -> Self:
        """One study of the recordings of both. If `other` has types of its own, it is annotated with ours."""
        if shared := set(self.recordings["file"]) & set(other.recordings["file"]):
            raise InputError(
                f'Both studies have a recording {min(shared)}. Give one another name: {{"name": path}}.'
            )
        if self.settings.clips != other.settings.clips:
            raise InputError(
                "Clips and whole recordings cannot be joined: their calls are not counted alike."
            )
        if not self.repertoire and other.repertoire:
            return other.join(self)  # type: ignore[return-value]
        if other.repertoire and not same_types(self, other):
            lost = ["marked by you"] if other._facts.get("calls") else []
            if lost := lost + [step for step in other.steps if step not in (JOINED, REGROUPED)]:
                raise InputError(
                    f"The other study has types of its own, and its calls were {lost[-1]}. That would be "
                    "lost. To give its recordings these types, use study.join(study.annotate(audio))."
                )
            log.info("The other study has types of its own, so its recordings are annotated with these.")
            reading = {name: getattr(other.settings, name) for name in ("clips", "skip_s", "channel")}
            again = traces_of(other) if only_traced(other) else sources(other)
            other = self._annotate(again, Options(earlier=other._earlier), **reading)
        return joined(self, other)

    @checked
    def compare(self, metadata: Table, *, columns: Columns = None, seed: int = 0) -> Findings:
        """Test whether the calls differ between contexts. The result has every table, `pairs` first.

        metadata: a table or a file of `file, context`, and optionally `group, onset_s, offset_s`.
        columns: your names for the columns of the metadata.
        seed: the same seed gives the same p-values.
        """
        with TemporaryDirectory() as scratch:
            for name in ("recordings", "patterns", "rules"):
                write_table(getattr(self, name), Path(scratch, f"{name}.csv"))
            calls = self.calls.copy()
            calls.attrs = {"folder": scratch}
            findings = Findings(calls, metadata, seed=seed, columns=columns)
        findings.origin = origin_text(self._run(), corrected=False)
        _ = findings.result  # so that any complaint comes now
        return findings

    @checked
    def evaluate(
        self,
        truth: Table,
        *,
        noise: str | Iterable[str] | None = None,
        columns: Columns = None,
        seed: int = 0,
    ) -> Evaluation:
        """Score the calls against annotations. The result has every table, and a `gallery` of the errors.

        truth, noise, columns, seed: as for `dolphinlab.evaluate`.
        """
        evaluation = Evaluation(
            self.calls,
            self.recordings,
            self.audio,
            self._run(),
            truth,
            noise=noise,
            columns=columns,
            seed=seed,
        )
        evaluation.study = self
        return evaluation

    @checked
    def search(
        self,
        like: Like,
        onset_s: float | None = None,
        offset_s: float | None = None,
        low_hz: float | None = None,
        high_hz: float | None = None,
        *,
        also: Folder | Holdings | Iterable[Folder | Holdings] = (),
        channel: int | None = None,
        top: int = 10,
    ) -> Matches:
        """The calls most like an example, which show themselves with players. `.calls` is their table.

        like, onset_s, offset_s, low_hz, high_hz, channel, top: as for `dolphinlab.search`.
        also: other studies or result folders to search.
        """
        others = [also] if isinstance(also, str | PathLike | Holdings) else list(also)
        return find([self, *others], like, (onset_s, offset_s, low_hz, high_hz), channel, top)

    def _require_sound(self) -> None:
        if only_traced(self):
            raise InputError(
                "This study was made from contours, and has no audio. See gallery() and plate()."
            )

    @checked
    def plot(
        self, what: str | None = None, onset_s: float | None = None, offset_s: float | None = None
    ) -> Figure:
        """A spectrogram with its calls, contours and patterns.

        what: a recording's name or a call's id; by default, the first recording.
        onset_s, offset_s: the stretch of the recording; by default, the call or the first seconds.
        """
        self._require_sound()
        return study_views.plot(self, what, onset_s, offset_s)

    @checked
    def play(
        self, what: str | None = None, onset_s: float | None = None, offset_s: float | None = None
    ) -> HTML:
        """A player, with `what`, `onset_s` and `offset_s` as for `plot`. Ultrasound is slowed down."""
        self._require_sound()
        return study_views.play(self, what, onset_s, offset_s)

    @checked
    def gallery(self, top: int = 12) -> HTML:
        """Examples of the `top` commonest types, to see and to hear."""
        return study_views.types_gallery(self, top)

    @checked
    def doubtful(self, top: int = 12) -> HTML:
        """The `top` calls whose type is least certain, to see and to hear."""
        return study_views.doubtful_calls(self, top)

    @checked
    def plate(self, types: int | Iterable[str] = 30) -> Figure:
        """The repertoire as a figure for print: so many of the commonest `types`, or those named."""
        return study_views.plate(self, types if isinstance(types, int | str) else list(types))

    def __repr__(self) -> str:
        return "\n".join(study_views.summary_lines(self))

    def _repr_html_(self) -> str:
        return study_views.summary_html(self)
