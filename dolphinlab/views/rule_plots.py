"""Rules and alignments, drawn as chains of coloured boxes."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from dolphinlab.comparison.alignment import END, GAP
from dolphinlab.comparison.expressions import elements
from dolphinlab.views.labels import colour_of, short_labels
from dolphinlab.views.style import COLOURS, figure


def _box(axes: Axes, x: float, y: float, name: str, colour: str, height: float) -> None:
    corner = (x + 0.08, y - height / 2)
    axes.add_patch(Rectangle(corner, 0.84, height, facecolor="white", linewidth=0, zorder=2))
    axes.add_patch(Rectangle(corner, 0.84, height, facecolor=(colour, 0.35), edgecolor=colour, zorder=2))
    axes.text(x + 0.5, y, name, ha="center", va="center_baseline", fontsize=8.5)


def draw_rules(rules: pd.DataFrame, top: int = 8, among: Iterable[str] = ()) -> Figure:
    """The best rules, read from left to right, beside their matches in real and in shuffled sequences.

    Rules over calls come first, and get at least half of the rows. `among` is as for `colour_of`.
    """
    if rules.empty:
        picture, axes = figure(height=0.6)
        axes.set_title("No rule stands out from chance.")
        axes.set_axis_off()
        return picture
    if "over" in rules:
        rules = rules.sort_values("over", kind="stable")
        rules = rules.iloc[np.sort(rules.groupby("over").cumcount().to_numpy().argsort(kind="stable")[:top])]
    rules = rules.head(top)
    names = sorted(
        {name for rule in rules["rule"] for part in elements(rule) for side in part for name in side}
    )
    labels, among = dict(zip(names, short_labels(names, 8))), set(among) or set(names)
    picture, (chains, bars) = figure(1, 2, height=1.1 + 0.55 * len(rules), width_ratios=[3, 1], sharey=True)
    widest = 8
    for y, rule in enumerate(rules["rule"]):
        x = 0
        for options in elements(rule):
            width = len(options[0]) if options else 1
            if not options:
                chains.text(x + 0.5, y, "any", ha="center", va="center", style="italic", backgroundcolor="w")
            for option, shift in zip(options, (-0.21, 0.21) if len(options) == 2 else (0,)):
                chains.plot(
                    [x, x, x + width, x + width], [y, y + shift, y + shift, y], "grey", lw=1, zorder=1
                )
                for step, name in enumerate(option):
                    _box(chains, x + step, y + shift, labels[name], colour_of(name, among), 0.36)
            x += width
        widest = max(widest, x)
    chains.set(xlim=(-0.1, widest + 0.1), ylim=(len(rules) - 0.5, -0.5))
    chains.set_title("Rules: take either branch of a fork; 'any' is any run of sounds, or none")
    chains.set_axis_off()
    rows = np.arange(len(rules))
    for column, label, shift, colour in (
        ("sequences", "real", -0.17, COLOURS[0]),
        ("shuffled", "shuffled", 0.17, "#bbb"),
    ):
        bars.bar_label(
            bars.barh(rows + shift, rules[column].astype(float), 0.32, color=colour, label=label),
            fontsize=8,
            padding=2,
        )
    if "over" in rules:
        for y, over in enumerate(rules["over"]):
            chains.text(-0.2, y, over, ha="right", va="center", fontsize=8.5, color="#555")
    bars.set(yticks=[], xlabel="sequences matched")
    bars.margins(x=0.2)
    bars.legend(
        loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0, columnspacing=1, handlelength=1
    )
    return picture


def draw_alignment(axes: Axes, alignment: np.ndarray, names: Sequence[str]) -> None:
    """Two sequences, one above the other, with a line for each match and a dash for each gap."""
    columns = alignment[alignment[:, 0] != END]
    for x, column in enumerate(columns):
        if column[0] == column[1]:
            axes.plot([x + 0.5, x + 0.5], [0, 1], "k", zorder=1)
        for y, code in enumerate(column):
            if code == GAP:
                axes.text(x + 0.5, y, "–", ha="center", va="center")
            else:
                _box(axes, x, y, names[code][:7], COLOURS[code % len(COLOURS)], 0.6)
    axes.set(xlim=(0, max(10, len(columns))), ylim=(1.5, -0.5))
    axes.set_axis_off()
