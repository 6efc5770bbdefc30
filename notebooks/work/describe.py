# ---
# jupyter:
#   jupytext:
#     cell_metadata_filter: tags,-all
#     notebook_metadata_filter: kernelspec,-jupytext.text_representation.jupytext_version
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Describe your study
#
# Whistle parameters, signature whistles, calls by the clock, how complete the repertoire is, and its order.

# %% [markdown]
# Set `folder` to a folder written by `discover` or `annotate`, best after its [review](review.ipynb), and run
# all cells. Each analysis is a short function of the study's tables, which you can read and change.

# %% tags=["parameters"]
folder = ""  # empty for an example
audio = ""  # the folder of the recordings, only if they have moved since the analysis
metadata = ""  # optional: a table as for `compare`, whose `start_time` and `group` are used
name_format = ""  # optional: how the names give the start, such as "%y%m%d_%H%M%S"
clock_shift_h = 0.0  # added to every start time: 2 turns UTC into Central European Summer Time
out = ""  # a folder for the tables and figures; empty to keep nothing
shuffles = 199
data = "simulated"  # or "public": which example
seed = 0

# %% tags=["method"]
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import entropy, hypergeom

from dolphinlab import InputError, Settings, Study
from dolphinlab.commands.analysis import with_call_rules
from dolphinlab.comparison.sequences import split_at_silences
from dolphinlab.datasets import simulate, wants_public
from dolphinlab.datasets.public import SetUnavailable, public_set
from dolphinlab.discovery.calls.parameters import PARAMETERS, contour_parameters
from dolphinlab.files.atomic import write_text
from dolphinlab.files.metadata import read_metadata
from dolphinlab.files.ownership import drafting, publish
from dolphinlab.files.tables import match_files, write_table
from dolphinlab.views.gallery import gallery
from dolphinlab.views.labels import name_columns, short_labels
from dolphinlab.views.rule_plots import draw_rules
from dolphinlab.views.showing import display, say, show_html, show_table
from dolphinlab.views.style import COLOURS, figure, svg


# %%
def simulated_morning(rng):
    """Three recordings in a row at each of three hours."""
    recordings = {}
    for hour, context in ((6, "foraging"), (7, "play"), (9, "reunion")):
        samples, _ = simulate.recording(context, 45, seed=rng)
        for number, part in enumerate(np.split(samples, 3)):
            recordings[f"20240603_{hour:02}00{15 * number:02}"] = part, simulate.RATE_HZ
    return recordings


example = None
use_public = wants_public(data)
if not folder and use_public:
    try:
        example, name_format = public_set("wild-whistles"), "%y%m%d_%H%M%S"
    except SetUnavailable as error:
        say(str(error))
if folder:
    study = Study.open(folder, audio or None)
else:
    say(f"This is an example, on {'wild-whistles (real)' if example else 'simulated recordings'}.")
    study = Study.discover(example or simulated_morning(np.random.default_rng(seed)), Settings(seed=seed))
calls, kept_tables, kept_figures = study.calls, {}, {}
study

# %% [markdown]
# ## Parameters of each type
#
# | Parameter | Meaning |
# |---|---|
# | `start_hz`, `end_hz` | The frequency of the first and the last point of the whistle's line |
# | `inflections` | Changes between rising and falling, each by 3% or more |
# | `steps` | Jumps of 10% or more within 20 ms, between flatter stretches |
# | `loops` | How often the widest sweep is made, to 60% of its size. A silence ends a call |
#
# Calls of one animal resemble each other, so these figures describe the calls, not the population.


# %% tags=["method"]
def with_parameters(calls, contours):
    """Folders of format 1 lack the parameters, but have the lines that give them."""
    if set(PARAMETERS) <= set(calls):
        return calls
    return calls.join(contour_parameters(contours), on="id")


def parameters_by_type(calls):
    names = calls.columns.intersection(["duration_s", "low_hz", "high_hz", "peak_hz", *PARAMETERS])
    by_type = calls.groupby(calls["type"].replace("", "(untyped)"))
    table = by_type[list(names)].agg(["mean", "std", "min", "max"]).astype(float)
    table.columns = ["_".join(column) for column in table]
    table.insert(0, "calls", by_type.size())
    return table.sort_values("calls", ascending=False, kind="stable").reset_index()


# %%
calls = with_parameters(calls, study.contours)
kept_tables["parameters"] = parameters = parameters_by_type(calls)
show_table(
    parameters.filter(regex="^(type|calls)$|_mean$").rename(columns=lambda name: name.removesuffix("_mean"))
)
say("These are means. The table `parameters` also has the standard deviations and ranges.")

# %% [markdown]
# ## Calls by the clock
#
# Rates are calls over the minutes that were searched, so an hour that was recorded more often gets no more
# calls for it, and an hour that was never recorded has no rate. Times are those of the recorder's clock.


# %% tags=["method"]
def with_clock(recordings, shift_h=0):
    """The analysed recordings, with `start` as their clocks showed it, or NaT."""
    analysed = recordings[recordings["status"].str.startswith("ok")].set_index("file")
    written = analysed.get("start_time", pd.Series("", analysed.index)).fillna("").astype(str)
    without_zone = written.str.replace(r"(?<=:\d\d)(\.\d+)?(Z|[+-]\d\d:?\d\d)$", r"\1", regex=True)
    start = pd.to_datetime(without_zone, format="ISO8601") + pd.Timedelta(hours=shift_h)
    return analysed.assign(start=start, skipped_s=analysed.get("skipped_s", 0.0))


def by_hour(calls, recordings):
    """The calls and the minutes searched in each hour of each day."""
    timed, pieces = recordings.dropna(subset=["start", "duration_s"]), []
    for row in timed.itertuples():
        first, last = (row.start + pd.Timedelta(seconds=time_s) for time_s in (row.skipped_s, row.duration_s))
        for hour in pd.date_range(first.floor("h"), last, freq="h"):
            searched = min(last, hour + pd.Timedelta(hours=1)) - max(first, hour)
            pieces.append((hour, searched.total_seconds() / 60))
    table = pd.DataFrame(pieces, columns=["hour", "minutes"]).query("minutes > 0").groupby("hour").sum()
    heard = timed["start"].reindex(calls["file"]) + pd.to_timedelta(calls["onset_s"].to_numpy(), unit="s")
    return table.assign(calls=heard.dt.floor("h").value_counts().reindex(table.index, fill_value=0))


def rates(hours, key, name):
    table = hours.groupby(key.rename(name)).sum().reset_index()
    return table.assign(calls_per_min=table["calls"] / table["minutes"])


def draw_clock(daily_round, days):
    picture, panels = figure(2, 2, height=4, sharex="col", height_ratios=[2, 1])
    for (above, below), table in zip(panels.T, (daily_round, days)):
        when = table.iloc[:, 0]
        places = when + 0.5 if when.name == "hour" else range(len(table))
        above.plot(places, table["calls_per_min"], "o", clip_on=False)
        above.set(ylabel="calls per minute", title=f"By {when.name}", ylim=(0, 1.1 * above.get_ylim()[1]))
        below.bar(places, table["minutes"], color="#bbb")
        below.set(ylabel="minutes searched")
    panels[1, 0].set(xlim=(0, 24), xticks=range(0, 25, 3), xlabel="hour of the day")
    named = days.iloc[:: 1 + len(days) // 15]
    panels[1, 1].set_xticks(named.index, named["day"], rotation=90 * (len(days) > 3))
    return picture


# %%
recordings = study.recordings.assign(start_time=study.recordings.get("start_time", ""), group="")
if name_format:
    starts = pd.to_datetime(recordings["file"], format=name_format, exact=False, errors="coerce")
    if starts.isna().all():
        raise InputError(f"No name fits {name_format!r}. The first is {recordings['file'][0]!r}.")
    recordings["start_time"] = starts.dt.strftime("%Y-%m-%dT%H:%M:%S").fillna(recordings["start_time"])
if metadata:
    given = read_metadata(metadata)
    given = given.replace("", None).groupby(given["file"].map(match_files(given["file"], recordings["file"])))
    for name, values in given.first().filter(["start_time", "group"]).items():
        recordings[name] = recordings["file"].map(values).fillna(recordings[name])
recordings = with_clock(recordings, clock_shift_h)

hours = by_hour(calls, recordings)
if untimed := recordings[["start", "duration_s"]].isna().any(axis=1).sum():
    say(f"{untimed} of {len(recordings)} recordings lack a start time or a duration, and are left out here.")
    say("`name_format` or a column start_time in `metadata` can give the start.")
zones = (
    recordings["start_time"][recordings["start"].notna()].astype(str).str.extract(r"(Z|[+-]\d\d:?\d\d|)$")[0]
)
if zones.any():
    say(f"The clocks were set to: {', '.join(zone or 'no stated zone' for zone in zones.unique())}.")
if study.settings.clips:
    say("Each recording is one call cut out, which says nothing about call rates.")
elif len(hours):
    kept_tables["hours"] = rates(hours, hours.index.hour, "hour")
    kept_tables["days"] = rates(hours, hours.index.strftime("%Y-%m-%d"), "day")
    kept_figures["clock"] = draw_clock(kept_tables["hours"], kept_tables["days"])
    display(kept_figures["clock"])

# %% [markdown]
# ## Candidates for signature whistles
#
# Bottlenose dolphins repeat their signature whistle at intervals of 1 to 10 s, and other whistles mostly
# faster or slower. By the SIGID rule (Janik, King, Sayigh and Wells 2013), a type is a candidate if, at least
# once, 3 of 4 successive whistles lie 1 to 10 s from another of their type, from the end of one to the start
# of the next. Some studies ask this of 75% of *all* its whistles: that is `share_in_bouts`. Pieces less than
# 0.25 s apart are loops of one whistle. Bouts run on across files that follow each other without a break.
#
# The rule was made for bottlenose dolphins and for types that people checked. It misses many signatures,
# and where calls are dense, any common type passes it. Look and listen before you count animals.


# %% tags=["method"]
def sessions(recordings, slack_s=1.5):
    """For each recording: the first of those that it follows without a break, and the seconds since then."""
    names = recordings.index.to_series()
    series, start_s = names.str.replace(r"[^/]*$", "", regex=True), recordings["start"] - pd.Timestamp(0)
    # Names that differ only in a last hhmmss show that they follow each other, whatever their date means.
    parts = names.str.extract(r"(.*\D)([01]\d|2[0-3])([0-5]\d)([0-5]\d)(?:\.\w+)?$")
    by_name = start_s.isna() & (recordings["duration_s"] > 3 * slack_s) & parts[0].notna()
    start_s = start_s.dt.total_seconds().mask(by_name, parts[[1, 2, 3]].astype(float) @ [3600, 60, 1])
    table = pd.DataFrame({"series": series.mask(by_name, parts[0]), "start_s": start_s})
    table = table.assign(end_s=start_s + recordings["duration_s"]).sort_values(["series", "start_s"])
    break_s = table["start_s"] - table.groupby("series")["end_s"].shift()
    overlaps = break_s < -slack_s  # two recorders in one folder: nobody knows which file follows which
    follows = (
        (break_s.abs() <= slack_s)
        & ~overlaps.shift(1, fill_value=False)
        & ~overlaps.shift(-1, fill_value=False)
    )
    chains = table.assign(session=table.index).groupby((~follows).cumsum())
    since_s = (table["start_s"] - chains["start_s"].transform("first")).fillna(0)
    return pd.DataFrame({"session": chains["session"].transform("first"), "since_s": since_s})


def whole_whistles(calls, recordings, loop_gap_s=0.25):
    """Typed whistles in the time of their session, with their loops joined."""
    whistles = calls.query("kind == 'tonal' and type != ''").join(sessions(recordings), on="file")
    whistles = whistles.eval("start_s = onset_s + since_s \n end_s = offset_s + since_s")
    whistles = whistles.sort_values(["type", "session", "start_s"])
    latest_end_s = whistles.groupby(["type", "session"])["end_s"].cummax()
    gap_s = whistles["start_s"] - latest_end_s.groupby([whistles["type"], whistles["session"]]).shift()
    columns = ["id", "type", "session", "file", "onset_s", "start_s"]
    own = ~(gap_s < loop_gap_s)
    ends_s = whistles["end_s"].groupby(own.cumsum()).max().to_numpy()
    return whistles.loc[own, columns].assign(end_s=ends_s, gap_s=gap_s[own])


def with_bouts(whistles, least_s=1, most_s=10):
    """Add whether each is `in_range` of another of its type, whether SIGID `passes`, and its `bout`."""
    in_range = pd.Series(False, whistles.index)
    for _, own in whistles.groupby(["type", "session"]):
        start_s, end_s = own["start_s"].to_numpy(), own["end_s"].to_numpy()
        later = start_s.searchsorted(end_s + most_s, "right") - start_s.searchsorted(end_s + least_s)
        earlier = end_s.searchsorted(start_s - least_s, "right") - end_s.searchsorted(start_s - most_s)
        in_range[own.index] = later + earlier > 0
    fourth_or_later = whistles.groupby(["type", "session"]).cumcount() >= 3
    passes = fourth_or_later & (in_range.rolling(4).sum() >= 3)
    return whistles.assign(in_range=in_range, passes=passes, bout=(~(whistles["gap_s"] <= most_s)).cumsum())


def signatures(whistles):
    """The evidence for each type, and where its longest bout starts."""
    table = whistles.groupby("type").agg(
        candidate=("passes", "any"), whistles=("id", "size"), share_in_bouts=("in_range", "mean")
    )
    bouts = whistles.groupby(["type", "bout"]).agg(
        longest_bout=("id", "size"), file=("file", "first"), onset_s=("onset_s", "first")
    )
    longest = (
        bouts.sort_values("longest_bout", ascending=False, kind="stable")
        .reset_index()
        .drop_duplicates("type")
    )
    gaps_s = whistles[whistles["bout"].duplicated()].groupby("type")["gap_s"].median()
    table = table.assign(median_gap_s=gaps_s).join(longest.set_index("type"))
    order = ["candidate", "longest_bout", "share_in_bouts"]
    return table.sort_values(order, ascending=False, kind="stable").reset_index()


def draw_gaps(whistles, types):
    picture, axes = figure(height=1.1 + 0.3 * len(types))
    for row, name in enumerate(types):
        gaps_s = whistles["gap_s"][whistles["type"] == name].dropna()
        axes.scatter(gaps_s, np.full(len(gaps_s), row), marker="|", s=120, color=COLOURS[0], alpha=0.6)
    axes.axvspan(1, 10, color="#eee", zorder=0)
    axes.set(xscale="log", xlim=(0.2, max(100, axes.get_xlim()[1])), ylim=(len(types) - 0.5, -0.5))
    axes.set_yticks(range(len(types)), short_labels(types))
    axes.set(xlabel="seconds since the last whistle of the type", title="Gaps; SIGID looks for those in grey")
    return picture


# %%
kept_tables["bouts"] = whistles = with_bouts(whole_whistles(calls, recordings))
evidence = signatures(whistles)
kept_tables["signatures"], candidates = evidence.drop(columns="bout"), evidence[evidence["candidate"]]
say(f"{len(candidates)} of {len(evidence)} types of whistle are candidates.")
say(f"The {len(recordings)} recordings form {sessions(recordings)['session'].nunique()} unbroken sessions.")
if len(evidence):
    show_table(kept_tables["signatures"], top=20)
    kept_figures["gaps"] = draw_gaps(whistles, evidence["type"].head(12))
    display(kept_figures["gaps"])
if len(candidates):
    say("Whistles from the longest bout of each candidate:")
    heard = calls[calls["id"].isin(whistles["id"][whistles["bout"].isin(candidates["bout"].head(12))])]
    show_html(
        gallery(
            study.audio,
            heard,
            contours_of=lambda ids: study.contours[study.contours["id"].isin(ids)],
            among=calls["type"].unique(),
        )
    )

# %% [markdown]
# ## Is the repertoire complete?
#
# The curve is the number of types to expect in so many of the recordings, over all their orders, with a 95%
# interval (Colwell, Mao and Chang 2004). If `metadata` gives groups, these are counted instead. Many types
# that were heard only once mean that more are to come: from them, Chao's estimate gives the least number
# that there are, and the *coverage* is the share of a new recording's types that would be known.
#
# This is optimistic. A sound too rare to become a type stays untyped, and recordings of one day share
# their animals. After `annotate`, no new type can appear at all.


# %% tags=["method"]
def discovery_curve(calls, unit_of):
    """`unit_of` gives the unit of each recording, silent ones too. Returns the curve and a summary."""
    typed = calls[calls["type"] != ""]
    heard_in = typed["file"].map(unit_of).groupby(typed["type"]).nunique().to_numpy()
    units, types, once, twice = unit_of.nunique(), len(heard_in), sum(heard_in == 1), sum(heard_in == 2)
    at_least = types + (units - 1) / units * once * (once - 1) / (2 * (twice + 1))
    sizes = np.unique(np.linspace(1, units, 200).round().astype(int))
    found = 1 - np.exp(hypergeom.logpmf(0, units, heard_in, sizes[:, None]))  # the chance, as [size, type]
    mean = found.sum(1)
    margin = 1.96 * np.sqrt(((found**2).sum(1) - mean**2 / at_least).clip(0))
    curve = pd.DataFrame(
        {"units": sizes, "types": mean, "low": (mean - margin).clip(0), "high": mean + margin}
    )
    summary = {"units": units, "types": types, "heard_once": once, "types_at_least": at_least}
    return curve, summary | {"coverage": 1 - once / heard_in.sum()}


def draw_curve(curve, unit):
    picture, axes = figure(width=6)
    axes.fill_between(curve["units"], curve["low"], curve["high"], alpha=0.2, linewidth=0)
    axes.plot(curve["units"], curve["types"])
    axes.locator_params(integer=True)
    axes.set(xlabel=unit, ylabel="types", ylim=0, title="Types found, with a 95% interval")
    return picture


# %%
unit_of = recordings["group"].mask(recordings["group"] == "", recordings.index)
unit = "groups" if recordings["group"].any() else "recordings"
if unit_of.nunique() > 1 and calls["type"].any():
    kept_tables["discovery_curve"], summary = discovery_curve(calls, unit_of)
    kept_figures["discovery_curve"] = draw_curve(kept_tables["discovery_curve"], unit)
    display(kept_figures["discovery_curve"])
    kept_tables["completeness"] = pd.DataFrame([summary | {"untyped_share": (calls["type"] == "").mean()}])
    show_table(kept_tables["completeness"].rename(columns={"units": unit}))
else:
    say(f"A curve needs typed calls, and at least two {unit}.")

# %% [markdown]
# ## Does order matter?
#
# Chance is each recording's own calls in a random order, so a recording that favours some types shows no
# order for that. An untyped call keeps its place, and no transition spans it. `p_adjusted` allows for the
# number of transitions. In a chorus, successive calls may be different animals'.
#
# The *entropy* is the uncertainty about a call's type, in bits, given the last `memory` types. It always
# falls with more memory, since long histories are rare. So each is set against shuffles that keep all that
# a shorter memory knows. The *Markov order* is the memory up to which every step gains more than those.
# Mere repetition gives an order too, and few calls hide one.


# %% tags=["method"]
def runs_of(sequences, length):
    """Every `length` typed calls in a row, as [run, place]."""
    places = np.arange(len(sequences.codes) - length + 1)[:, None] + np.arange(length)
    runs, owners = sequences.codes[places].astype(np.int64), sequences.owners[places[:, [0, -1]]]
    return runs[(owners[:, 0] == owners[:, 1]) & (np.array(sequences.names) != "")[runs].all(1)]


def transitions(sequences, rng, shuffles=199, most_types=60):
    """Each pair of the commonest types: how often the one follows the other, and how often by chance."""
    typed = np.bincount(runs_of(sequences, 1)[:, 0], minlength=len(sequences.names))
    common = pd.Index(pd.Series(typed)[typed > 0].nlargest(most_types).index)

    def counted(order):
        first, then = (common.get_indexer(codes) for codes in runs_of(order, 2).T)
        return np.bincount(
            (first * len(common) + then)[(first >= 0) & (then >= 0)], minlength=len(common) ** 2
        )

    counts = np.array([counted(sequences), *(counted(sequences.shuffled(rng)) for _ in range(shuffles))])
    excess = 2 * (np.sqrt(counts + 1) - np.sqrt(counts.mean(0) + 1))  # a root evens out the noise of counts
    luck = np.abs(excess).max(1, keepdims=True, initial=0)
    names = np.array(sequences.names)[common]
    table = pd.MultiIndex.from_product([names, names], names=["first", "then"]).to_frame(index=False)
    table = table.assign(count=counts[0], by_chance=counts[1:].mean(0), excess=excess[0])
    table["p_adjusted"] = (luck >= np.abs(excess[0])).mean(0)
    return table[counts.any(0)].sort_values("excess", key=abs, ascending=False, kind="stable")


def entropy_bits(sequences, memory):
    runs, history = runs_of(sequences, memory + 1), 0
    if not len(runs):
        return 0.0
    for place in runs.T:
        before, history = history, pd.factorize(history * len(sequences.names) + place)[0]
    return entropy(np.bincount(history), base=2) - entropy(np.bincount(np.ravel(before)), base=2)


def entropies(sequences, rng, shuffles=199, longest=3):
    rows = [{"memory": 0, "bits": entropy_bits(sequences, 0)}]
    for memory in range(1, longest + 1):
        real = entropy_bits(sequences, memory)
        chance = np.array(
            [entropy_bits(sequences.shuffled(rng, memory - 1), memory) for _ in range(shuffles)]
        )
        p_value = (1 + sum(chance <= real + 1e-9)) / (1 + shuffles)
        rows.append({"memory": memory, "bits": real, "bits_by_chance": chance.mean(), "p_value": p_value})
    return pd.DataFrame(rows)


def markov_order(entropies):
    return int((entropies["p_value"][1:] <= 0.05).cummin().sum())


def draw_excess(transitions, top=15):
    names = sorted(transitions.groupby("first")["by_chance"].sum().nlargest(top).index)
    excess, p_adjusted = (
        transitions.pivot(index="first", columns="then", values=name).reindex(index=names, columns=names)
        for name in ("excess", "p_adjusted")
    )
    picture, axes = figure(width=6, height=4.8)
    image = axes.imshow(excess.fillna(0), cmap="RdBu_r", vmin=-6, vmax=6)
    axes.plot(
        *np.nonzero(p_adjusted.to_numpy() <= 0.05)[::-1], "*", color="w", markeredgecolor="k", markersize=9
    )
    axes.set_yticks(range(len(names)), short_labels(names, 16))
    name_columns(axes, names, 16)
    axes.set(xlabel="then", ylabel="first", title="Transitions against chance; a star is significant")
    picture.colorbar(image, shrink=0.8, extend="both", label="← rarer      excess      commoner →")
    return picture


# %%
sequences, _ = split_at_silences(calls, gap_s=np.inf)  # give seconds here to end a sequence at a silence
if len(calls) > 1 and len(runs_of(sequences, 2)):
    rng = np.random.default_rng(seed)
    kept_tables["order"] = transitions(sequences, rng, shuffles)
    kept_figures["order"] = draw_excess(kept_tables["order"])
    display(kept_figures["order"])
    show_table(kept_tables["order"].head(8))
    kept_tables["entropy"] = entropies(sequences, rng, shuffles)
    show_table(kept_tables["entropy"])
    say(f"The Markov order that these calls show is {markov_order(kept_tables['entropy'])}.")
else:
    say("No typed call follows another within a recording.")

# %% [markdown]
# *Rules* can also span other calls. Only those that beat chance are listed;
# [lesson 7](../lessons/07_rules.ipynb) explains how.

# %%
rules = with_call_rules(study.rules, calls, study.settings).query("over == 'calls'")
kept_figures["call_rules"] = draw_rules(rules, among=calls["type"].unique())
kept_figures["call_rules"]

# %% [markdown]
# ## Save the results
# Tables become CSV files and figures SVG files. A file that you have edited since is not replaced.

# %%
if out:
    (target := Path(out).expanduser()).mkdir(parents=True, exist_ok=True)
    with drafting(target) as draft:
        for name, table in (kept_tables | {"call_rules": rules}).items():
            write_table(table.round(6), draft / f"{name}.csv")
        for name, picture in kept_figures.items():
            write_text(draft / f"{name}.svg", svg(picture))
        publish(draft, target)
    say(f"Saved in {target}.")
