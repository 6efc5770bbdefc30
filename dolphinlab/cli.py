"""The command line. Each command imports its verb only when it runs, so that help is instant."""

import gc
import logging
import sys
from contextlib import suppress
from inspect import signature
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand

import dolphinlab
from dolphinlab.errors import plain_errors

app = typer.Typer(
    help="From field recordings to a call repertoire, annotated audio and statistics between contexts.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
classify = typer.Typer(
    help="Train, apply and evaluate a species classifier.", no_args_is_help=True, rich_markup_mode=None
)

Audio = Annotated[list[Path], Argument(metavar="AUDIO...", help="Audio files, or folders to search.")]
Sounds = Annotated[
    list[Path], Argument(metavar="AUDIO...", help="Audio files, or folders to search; or traced contours.")
]
Moved = Annotated[
    list[Path] | None, Option(metavar="FOLDER", help="Where the recordings lie, if they have moved.")
]
Results = Annotated[Path, Argument(metavar="DIR", help="A result folder of discover or annotate.")]
Clips = Annotated[
    Path, Argument(metavar="CLIPS", help="A table with file, the label and, optionally, group and fold.")
]
Label = Annotated[str, Option(metavar="COLUMN", help="The column that holds the labels.")]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the results.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]
Channel = Annotated[int, Option(min=1, help="The channel to analyse, counted from 1.")]
Report = Annotated[bool, Option(help="Write report.html.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the results of a different run.")]
Skip = Annotated[float, Option(help="Leave out the first seconds of each file, such as calibration tones.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Do the per-file work on this dask scheduler.")
]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="OURS THEIRS", help="Which column of your table holds what. May be repeated."),
]


class TakesPairs(TyperCommand):
    """A command whose --set and --column take two values and repeat, for which typer has no annotation."""

    def parse_args(self, context: Any, arguments: list[str]) -> list[str]:
        words, joined = iter(arguments), []
        for word in words:
            joined += [word, "=".join(islice(words, 2))] if word in ("--set", "--column") else [word]
        return super().parse_args(context, joined)


def _arguments(options: dict[str, Any]) -> dict[str, Any]:
    """A command's options as its verb takes them."""
    typed = (pair.partition("=") for pair in options.pop("columns") or ())
    columns = {ours: theirs for ours, _, theirs in typed}
    return options | ({"columns": columns} if columns else {})


def _value(text: str) -> Any:
    """What was typed, as a number, a truth value or None if it spells one."""
    words = {"true": True, "false": False, "none": None}
    for read in (int, float, lambda word: words[word.lower()]):
        with suppress(ValueError, KeyError):
            return read(text)
    return text


@app.command(cls=TakesPairs)
def discover(
    audio: Sounds,
    out: Out,
    preset: Annotated[
        str, Option(metavar="dolphin|orca|songbird", help="Sets the scales below.")
    ] = "dolphin",
    clips: Annotated[bool, Option("--clips", help="Each file is one call.")] = False,
    examples: Annotated[
        Path | None, Option(metavar="ANNOTATIONS", help="Labelled calls and noise to learn from.")
    ] = None,
    noise: Annotated[
        list[str] | None,
        Option(metavar="LABEL", help="A label of the examples that means noise. May be repeated."),
    ] = None,
    calls: Annotated[
        Path | None, Option(metavar="ANNOTATIONS", help="Your own boxes, in place of detection.")
    ] = None,
    columns: Columns = None,
    sensitivity: Annotated[float, Option(help="More finds fainter calls, and more false ones.")] = 1.0,
    lumping: Annotated[float, Option(help="More makes fewer and wider types.")] = 1.0,
    changes: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="NAME VALUE",
            help="Any setting that `dolphinlab settings` lists. May be repeated.",
        ),
    ] = None,
    skip_s: Skip = 0.0,
    channel: Channel = 1,
    low_hz: Annotated[float | None, Option(help="The bottom of the band.")] = None,
    high_hz: Annotated[float | None, Option(help="The top of the band.")] = None,
    window_s: Annotated[float | None, Option(help="The spectrogram's window.")] = None,
    hop_s: Annotated[float | None, Option(help="The time between its frames.")] = None,
    min_call_s: Annotated[float | None, Option(help="The shortest call.")] = None,
    max_call_s: Annotated[float | None, Option(help="The longest call, click trains apart.")] = None,
    gap_s: Annotated[float | None, Option(help="A shorter silence does not end a call.")] = None,
    pattern_s: Annotated[float | None, Option(help="The window from which patterns are learned.")] = None,
    bout_gap_s: Annotated[float | None, Option(help="A longer silence ends a sequence.")] = None,
    voices: Annotated[
        int | None,
        Option(help="How many calls at once are told apart. With 1, what sounds together is one call."),
    ] = None,
    codes: Annotated[int, Option(help="The size of the codebook.")] = 60,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    report: Report = True,
    overwrite: Overwrite = False,
) -> None:
    """Find the calls in recordings and learn their repertoire."""
    options = _arguments(dict(locals()))
    typed = (change.partition("=") for change in options.pop("changes") or ())
    pairs = {name.replace("-", "_"): _value(text) for name, _, text in typed}
    dolphinlab.Settings.check_names(pairs)
    for name in pairs.keys() & options.keys():
        if options[name] not in (pairs[name], signature(discover).parameters[name].default):
            raise dolphinlab.InputError(f"{name} is given twice: as an option of its own, and with --set.")
    dolphinlab.discover(**options | pairs)


@app.command()
def settings(
    preset: Annotated[str, Option(metavar="dolphin|orca|songbird", help="Whose scales to show.")] = "dolphin",
    seed: Seed = 0,
) -> None:
    """List what discover's --set can set, with the defaults."""
    table = dolphinlab.Settings(preset=preset).table().drop(["describe", "group"])
    for name, (value, stage, meaning) in table.iterrows():
        typer.echo(f"{name:24}{value!s:9}{stage:13}{meaning}")


@app.command(cls=TakesPairs)
def annotate(
    folder: Results,
    audio: Sounds,
    out: Out,
    clips: Annotated[
        bool | None, Option(help="Each file is one call. By default, calls are sought within it.")
    ] = None,
    grow: Annotated[bool, Option("--grow", help="Make new types of calls that fit none.")] = False,
    columns: Columns = None,
    skip_s: Skip = 0.0,
    channel: Channel = 1,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    report: Report = True,
    overwrite: Overwrite = False,
) -> None:
    """Apply a folder's repertoire, with its corrections, to new audio."""
    dolphinlab.annotate(**_arguments(dict(locals())))


@app.command(cls=TakesPairs)
def evaluate(
    folder: Results,
    truth: Annotated[
        Path,
        Option(metavar="ANNOTATIONS", help="Your annotations. Only the recordings that they cover count."),
    ],
    out: Out,
    noise: Annotated[
        list[str] | None, Option(metavar="LABEL", help="A label that means no call. May be repeated.")
    ] = None,
    columns: Columns = None,
    audio: Moved = None,
    seed: Seed = 0,
    report: Report = True,
    overwrite: Overwrite = False,
) -> None:
    """Score a result against your annotations: precision, recall and the agreement of types."""
    summary = dolphinlab.evaluate(**_arguments(locals()))
    typer.echo(summary.loc[:, :"false"].round(3).to_string(index=False))


@app.command()
def search(
    studies: Annotated[list[Path], Argument(metavar="DIR...", help="Result folders of one preset.")],
    like: Annotated[
        str, Option(metavar="ID|AUDIO", help="A call's id, a clip of one call, or the recording of a box.")
    ],
    onset_s: Annotated[float | None, Option(help="The start of the box.")] = None,
    offset_s: Annotated[float | None, Option(help="Its end.")] = None,
    low_hz: Annotated[float | None, Option(help="The bottom of its band.")] = None,
    high_hz: Annotated[float | None, Option(help="The top of its band.")] = None,
    channel: Annotated[int | None, Option(min=1, help="By default, the one analysed, or the first.")] = None,
    top: Annotated[int, Option(help="How many calls to list.")] = 10,
    out: Annotated[Path | None, Option(metavar="DIR", help="A folder for the list and its report.")] = None,
    audio: Moved = None,
    seed: Seed = 0,
    report: Report = True,
    overwrite: Overwrite = False,
) -> None:
    """List the calls that are most like an example, with their distances."""
    options = {name: value for name, value in locals().items() if name != "seed"}  # nothing is random
    typer.echo(dolphinlab.search(**options).drop(columns=["low_hz", "high_hz"]).to_string(index=False))


@app.command(cls=TakesPairs)
def compare(
    calls: Annotated[
        list[Path], Argument(metavar="CALLS...", help="Result folders, tables of calls, or annotations.")
    ],
    metadata: Annotated[
        Path, Option(metavar="TABLE", help="file and context; optionally group, onset_s, offset_s.")
    ],
    out: Out,
    columns: Columns = None,
    seed: Seed = 0,
    report: Report = True,
    overwrite: Overwrite = False,
) -> None:
    """Test whether calls differ between behavioural contexts."""
    pairs = dolphinlab.compare(**_arguments(locals() | {"calls": calls[0] if len(calls) == 1 else calls}))
    typer.echo(
        pairs[["context_a", "context_b", "effect", "p_value", "p_adjusted"]].round(4).to_string(index=False)
    )


@app.command()
def export(folder: Results, seed: Seed = 0) -> None:
    """Bring a folder's Raven and Audacity files up to date with its corrections."""
    typer.echo(f"Exported {len(dolphinlab.export(folder))} calls to {folder}.")


app.add_typer(classify, name="classify")


@classify.command(cls=TakesPairs)
def train(
    clips: Clips,
    label: Label,
    out: Annotated[Path, Option(metavar="MODEL", help="The file for the model.")],
    columns: Columns = None,
    channel: Channel = 1,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Learn from labelled clips."""
    dolphinlab.classify.train(**_arguments(locals()))


@classify.command()
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model from classify train.")],
    audio: Audio,
    out: Annotated[Path, Option(metavar="CSV", help="The file for the predictions.")],
    channel: Channel = 1,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Give each file a label and a confidence."""
    dolphinlab.classify.predict(**locals())


@classify.command("evaluate", cls=TakesPairs)
def evaluate_classifier(
    clips: Clips,
    label: Label,
    out: Out,
    columns: Columns = None,
    channel: Channel = 1,
    seed: Seed = 0,
    report: Report = True,
    overwrite: Overwrite = False,
) -> None:
    """Measure the accuracy on recordings that training has not heard."""
    dolphinlab.classify.evaluate(**_arguments(locals()))


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def reproduce(
    context: typer.Context,
    data: Annotated[str, Option(metavar="simulated|public", help="The recordings to use.")] = "simulated",
    out: Out = Path("results"),
    only: Annotated[
        list[str] | None, Option(metavar="NAME", help="Run just this notebook or folder.")
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Run the notebooks and write every table. -p NAME VALUE sets a notebook parameter."""
    extra = context.args  # typer has no option that takes two values and repeats
    if len(extra) % 3 or set(extra[::3]) - {"-p"}:
        raise dolphinlab.InputError(
            f"Cannot make sense of {' '.join(extra)!r}. Parameters go as -p NAME VALUE."
        )
    parameters = dict(zip(extra[1::3], extra[2::3]))
    dolphinlab.reproduce(
        out, data=data, parameters=parameters, seed=seed, only=only or None, overwrite=overwrite
    )


@app.command()
def notebooks(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where the copies go.")], seed: Seed = 0
) -> None:
    """Copy the notebooks out, to read and change in JupyterLab."""
    from dolphinlab.commands.reproduce import copy_notebooks

    copy_notebooks(folder)


def main() -> None:
    gc.set_threshold(20_000)  # importing and compiling make many objects, and little garbage
    log = logging.getLogger("dolphinlab")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        with plain_errors():
            app()
    except dolphinlab.InputError as error:
        sys.exit(f"Error: {error}")
