"""What a paper says of each type: how many calls it has, and their measures."""

import pandas as pd
from matplotlib.figure import Figure

from dolphinlab.views.labels import colour_of, label_width, name_columns, short_labels
from dolphinlab.views.style import figure

MEASURES = ("duration_s", "low_hz", "high_hz", "start_hz", "end_hz", "inflections", "steps", "loops")
_COUNTED = ("inflections", "steps", "loops")
_LABEL_WIDTH = 24


def type_measures(calls: pd.DataFrame) -> pd.DataFrame:
    """For each type, commonest first: its calls, and the median, mean and sd of each measure that it has."""
    measures = calls.filter(MEASURES).apply(pd.to_numeric, errors="coerce").astype(float)
    if len(calls):
        measures = measures.dropna(axis=1, how="all")
    by_type = measures.groupby(calls["type"])
    table = by_type.agg(["median", "mean", "std"]).round(3)
    table.columns = [f"{measure}_{statistic.replace('std', 'sd')}" for measure, statistic in table.columns]
    kinds = calls.groupby(["type", "kind"]).size().sort_values(kind="stable").reset_index("kind")
    table.insert(0, "kind", kinds["kind"].groupby("type").last())
    table.insert(1, "calls", by_type.size())
    table = table.drop("", errors="ignore").sort_values("calls", ascending=False, kind="stable")
    return table.reset_index()


def for_reading(measures: pd.DataFrame) -> pd.DataFrame:
    """`type_measures` cut down to fit a page: medians in seconds and kilohertz, and the means of counts."""
    table = measures[["type", "kind", "calls"]].copy()
    for name in MEASURES:
        if f"{name}_median" not in measures:
            continue
        if name in _COUNTED:
            table[name] = measures[f"{name}_mean"].map("{:.1f}".format, na_action="ignore")
        elif name.endswith("_hz"):
            khz = measures[f"{name}_median"] / 1000
            table[name.replace("_hz", " (kHz)")] = khz.map("{:.2f}".format, na_action="ignore")
        else:
            table["duration (s)"] = measures[f"{name}_median"].map("{:.3f}".format, na_action="ignore")
    return table


def draw_counts(measures: pd.DataFrame, top: int = 40) -> Figure:
    """The calls of the commonest types."""
    shown = measures.head(top)
    longest = max(map(label_width, short_labels(shown["type"], _LABEL_WIDTH)))
    picture, axes = figure(height=1.8 + 0.07 * longest)
    colours = [colour_of(name, measures["type"]) for name in shown["type"]]
    bars = axes.bar(range(len(shown)), shown["calls"], color=colours)
    if len(shown) * len(str(shown["calls"].max())) <= 3 * top:  # or the numbers would touch
        axes.bar_label(bars, fmt="{:.0f}", size=8)
    axes.set(ylabel="calls", xlim=(-0.7, max(12, len(shown))), ylim=(0, 1.15 * shown["calls"].max()))
    axes.locator_params(axis="y", integer=True)
    name_columns(axes, shown["type"], _LABEL_WIDTH)
    return picture
