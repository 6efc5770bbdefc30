"""Plots of a comparison between contexts. Each takes tables as `compare` writes them."""

from collections.abc import Iterable
from math import ceil
from textwrap import wrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from dolphinlab.comparison.permutation import ALPHA
from dolphinlab.views.labels import colour_of, name_columns, short_labels
from dolphinlab.views.style import COLOURS, figure

_GREY = "#9aa5af"
_PAPER = {"green": "#a8dcb0", "yellow": "#fbe58a", "blue": "#b3d4f0", "": "#eeeeee"}
_NAMED_TYPES = 11  # in the legend of a mix
_DEEPEST = 3  # margins of error: a larger difference gets no deeper colour


def _nothing(message: str) -> Figure:
    picture, axes = figure(height=0.6)
    axes.set_title(message)
    axes.set_axis_off()
    return picture


def _rows(axes: Axes, labels: Iterable[str]) -> None:
    names = list(labels)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(max(len(names), 1) - 0.5, -0.5)


def _intervals(axes: Axes, table: pd.DataFrame, column: str) -> None:
    """A dot, an interval and a p-value for each row, in colour where it is significant."""
    y, colours = np.arange(len(table)), np.where(table["p_adjusted"] <= ALPHA, COLOURS[0], _GREY).tolist()
    axes.hlines(y, table[f"{column}_low"], table[f"{column}_high"], colours, linewidth=2)
    axes.scatter(table[column], y, c=colours, zorder=3, clip_on=False)
    right = axes.secondary_yaxis("right")
    right.set_yticks(y, ["not tested" if np.isnan(p) else f"p = {p:.2g}" for p in table["p_adjusted"]])
    right.tick_params(length=0, pad=8)
    right.spines["right"].set_visible(False)


def draw_effects(comparisons: pd.DataFrame, top: int = 45) -> Figure:
    """How far apart each pair of contexts is."""
    shown = comparisons.sort_values("p_adjusted", kind="stable").head(top).sort_index()
    picture, axes = figure(height=1.1 + 0.3 * len(shown))
    _intervals(axes, shown, "effect")
    labels = short_labels([*shown["context_a"], *shown["context_b"]])
    _rows(axes, map(" / ".join, zip(labels, labels[len(shown) :])))
    axes.set(xlim=(0, 1), xlabel="effect: share of calls that would have to change type")
    axes.set_title("Effects with 95% intervals and adjusted p-values; blue is significant")
    return picture


def draw_mix(types: pd.DataFrame) -> Figure:
    """Each context's typed calls, by type."""
    shares = types.pivot(index="context", columns="type", values="share").fillna(0)
    picture, axes = figure(height=1.5 + 0.35 * len(shares))
    common = shares.sum().nlargest(_NAMED_TYPES).index
    colours = [colour_of(name, set(shares.columns)) for name in common]
    parts = [*zip(short_labels(common, 16), shares[common].to_numpy().T, colours)]
    if len(common) < shares.shape[1]:
        parts.append(
            (f"{shares.shape[1] - len(common)} rarer", shares.drop(columns=common).sum(axis=1), "#ddd")
        )
    left, bars = np.zeros(len(shares)), []
    for _, width, colour in parts:
        bars.append(axes.barh(range(len(shares)), width, left=left, color=colour, edgecolor="white"))
        left = left + width
    _rows(axes, short_labels(shares.index))
    axes.set(xlim=(0, 1), title="The mix of call types")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    picture.legend(bars, [name for name, _, _ in parts], loc="outside lower center", ncols=6)
    return picture


def draw_rates(contexts: pd.DataFrame, units: pd.DataFrame) -> Figure:
    """Calls per minute: each context with its interval, above its recordings or groups."""
    picture, axes = figure(height=1.2 + 0.4 * len(contexts))
    y = np.arange(len(contexts))
    place = units["context"].map(dict(zip(contexts["context"], y)))
    axes.plot(units["calls_per_min"], place + 0.25, "|", color="#555", alpha=0.6)
    axes.hlines(
        y - 0.1, contexts["calls_per_min_low"], contexts["calls_per_min_high"], COLOURS[0], linewidth=2
    )
    axes.plot(contexts["calls_per_min"], y - 0.1, "o", color=COLOURS[0])
    _rows(axes, short_labels(contexts["context"]))
    axes.set(
        xlabel="calls per minute", title="Call rates with 95% intervals; a tick is one recording or group"
    )
    axes.set_xlim(left=-0.01 * axes.get_xlim()[1])
    return picture


def draw_drivers(drivers: pd.DataFrame, top: int = 6) -> Figure:
    """The largest differences within one pair of contexts, in a panel for each kind."""
    kinds = [(kind, rows.head(top)) for kind, rows in drivers.groupby("kind", sort=False)]
    if not kinds:
        return _nothing("There is nothing to compare.")
    heights = [len(rows) + 1 for _, rows in kinds]
    picture, panels = figure(
        len(heights),
        height=0.6 + 0.21 * sum(heights) + 0.3 * len(kinds),
        height_ratios=heights,
        squeeze=False,
        sharex=True,
    )
    for axes, (kind, rows) in zip(panels[:, 0], kinds):
        _intervals(axes, rows, "difference")
        _rows(axes, short_labels(rows["name"], 44))
        axes.axvline(0, color="k", linewidth=0.8)
        axes.set_title(f"{kind}s".replace("_", " ").capitalize())
    a, b = short_labels(drivers.iloc[0][["context_a", "context_b"]])
    axes.set_xlabel(f"← more in {b}     difference in share     more in {a} →")
    axes.set_xlim(np.array([-1, 1]) * np.abs(axes.get_xlim()).max())
    return picture


def draw_group_means(units: pd.DataFrame, top: int = 12) -> Figure:
    """A panel for each measure, with a dot for the mean of all calls of each group or recording."""
    means = units.filter(regex="^mean_").dropna(axis=1, how="all").iloc[:, :top]
    if means.empty:
        return _nothing("The calls have no numeric measure.")
    place, contexts = pd.factorize(units["context"], sort=True)
    cols = min(3, means.shape[1])
    rows = ceil(means.shape[1] / cols)
    height = 0.4 + rows * (0.6 + 0.25 * len(contexts))
    picture, panels = figure(rows, cols, height=height, sharey=True, squeeze=False)
    spread = np.random.default_rng(0).uniform(-0.2, 0.2, len(place))
    for axes, name, label in zip(panels.flat, means, short_labels(n.removeprefix("mean_") for n in means)):
        axes.scatter(means[name], place + spread, s=12, color=COLOURS[0], alpha=0.5, linewidths=0)
        middle = means[name].groupby(place).median()
        axes.vlines(middle, middle.index - 0.35, middle.index + 0.35, "k")
        axes.locator_params(axis="x", nbins=4)
        axes.set_xlabel(label)
    for axes in panels.flat[means.shape[1] :]:
        axes.set_axis_off()
    _rows(panels[0, 0], short_labels(contexts))
    picture.suptitle("The mean of each group or recording, and their median", x=0.01, ha="left", fontsize=11)
    return picture


def draw_measures(measures: pd.DataFrame, top: int = 10) -> Figure:
    """One pair's differences in their own units: over all calls, and in the types that differ most surely."""
    if measures.empty:
        return _nothing("The calls have no numeric measure to compare.")
    surest = measures.sort_values(["p_adjusted", "p_value"], kind="stable")
    types = sorted(surest["type"][surest["type"] != ""].unique()[:top])
    names = measures["measure"][measures["measure"].isin(surest["measure"].unique()[: top + 2])].unique()
    shown = measures[measures["type"].isin(["", *types]) & measures["measure"].isin(names)]
    x, y = pd.Index(names).get_indexer(shown["measure"]), pd.Index(["", *types]).get_indexer(shown["type"])
    depth = np.full((len(types) + 1, len(names)), np.nan)
    depth[y, x] = shown["difference"] / (shown["difference_high"] - shown["difference"])
    picture, axes = figure(height=1.8 + 0.3 * len(depth))
    colours = {"cmap": "RdBu_r", "vmin": -2 * _DEEPEST, "vmax": 2 * _DEEPEST}  # light enough to write on
    edges = (np.arange(size + 1) - 0.5 for size in depth.shape[::-1])
    axes.pcolormesh(*edges, np.nan_to_num(depth).clip(-_DEEPEST, _DEEPEST), edgecolors="w", **colours)
    for column, row, difference, sure in zip(x, y, shown["difference"], shown["p_adjusted"] <= ALPHA):
        text = f"{difference:+.0f}" if abs(difference) >= 10 else f"{difference:+.2g}"
        weight = "bold" if sure else "normal"
        axes.text(column, row, text + "*" * sure, ha="center", va="center", fontsize=8.5, weight=weight)
    _rows(axes, ["all calls", *short_labels(types, 20)])
    name_columns(axes, names)
    a, b = short_labels(measures.iloc[0][["context_a", "context_b"]])
    axes.set_title(f"{a} minus {b}\nDeeper colour is surer; * is significant after correction")
    axes.set_frame_on(False)
    return picture


def draw_transitions(transitions: pd.DataFrame, top: int = 12) -> Figure:
    """For each context, which type follows which, among the commonest types."""
    names = sorted(transitions.groupby("first")["count"].sum().nlargest(top).index)
    if not (parts := list(transitions.groupby("context"))):
        return _nothing("No typed call follows another.")
    cols = min(len(parts), 2 if len(parts) == 4 else 3)
    rows = ceil(len(parts) / cols)
    picture, panels = figure(rows, cols, height=0.4 + 3.1 * rows, squeeze=False)
    titles = short_labels(context for context, _ in parts)
    for axes, title, (_, part) in zip(panels.flat, titles, parts):
        table = part.pivot(index="first", columns="then", values="probability").reindex(
            index=names, columns=names
        )
        image = axes.imshow(table.fillna(0), cmap="Blues", vmin=0, vmax=1)
        axes.set_xticks(range(len(names)), short_labels(names, 12), rotation=90)
        _rows(axes, short_labels(names, 12))
        axes.set(title=title, xlabel="then", ylabel="first")
    for axes in panels.flat[len(parts) :]:
        axes.set_axis_off()
    picture.colorbar(image, ax=panels, shrink=0.7 / rows, label="chance of the next type")
    return picture


def with_verdict(picture: Figure, comparisons: pd.DataFrame, notes: Iterable[str]) -> Figure:
    """Put the result for a single pair, and its caveats, above a picture."""
    pair = comparisons.iloc[0]
    verdict = (
        f"effect {pair.effect:.2f} ({pair.effect_low:.2f} to {pair.effect_high:.2f}), p = {pair.p_value:.2g}"
    )
    lines = [f"Mix of types: {verdict}"] if pair.permutations else []
    lines += [line for note in notes for line in wrap(note, 115)]
    picture.set_figheight(picture.get_figheight() + 0.2 * len(lines))
    picture.suptitle("\n".join(lines), x=0.01, ha="left", fontsize=10)
    return picture


def draw_paper_tables(tables: dict[str, pd.DataFrame]) -> Figure:
    """Tables of `reference, tested, p_value, colour` side by side, under their titles."""
    size = max(table["reference"].nunique() for table in tables.values())
    picture, panels = figure(1, len(tables), width=4.5 * len(tables), height=1.1 + 0.4 * size, squeeze=False)
    for axes, (title, table) in zip(panels.flat, tables.items()):
        names = list(table["reference"].unique())
        for cell in table.itertuples():
            x, y = names.index(cell.tested), names.index(cell.reference)
            text = (
                "–"
                if np.isnan(cell.p_value)
                else "<1e-14"
                if cell.p_value <= 1e-14
                else f"{cell.p_value:.2g}"
            )
            axes.barh(y, 0.96, 0.92, x - 0.48, color=_PAPER[cell.colour])
            axes.text(x, y, text, ha="center", va="center", fontsize=9)
        axes.set_xticks(range(len(names)), short_labels(names, 11))
        _rows(axes, short_labels(names, 11))
        axes.set(title=title, xlim=(-0.5, len(names) - 0.5), frame_on=False)
        axes.tick_params(length=0)
    return picture
