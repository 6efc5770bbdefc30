"""Pictures of scalograms and of a classifier's evaluation."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dolphinlab.recognition.evaluation import class_scores, confusion
from dolphinlab.views.labels import short_labels
from dolphinlab.views.style import COLOURS, figure

MOST_CLASSES = 50  # beyond this a picture shows the weakest classes; the tables hold them all
RANGE_DB = 40


def draw_bands(axes: Axes, power: np.ndarray, duration_s: float, centres_hz: np.ndarray, title: str) -> None:
    """The top RANGE_DB of `power` (time, bands), with a row for each band however they are spaced."""
    floor = 10 ** (-RANGE_DB / 10)
    level_db = 10 * np.log10(power.T / (power.max() or 1) + floor)
    extent = (0, duration_s, -0.5, len(centres_hz) - 0.5)
    axes.imshow(level_db, origin="lower", aspect="auto", extent=extent)
    ticks = np.linspace(0, len(centres_hz) - 1, 5).round().astype(int)
    axes.set_yticks(ticks, [f"{round(centres_hz[tick], -1) / 1000:.3g}" for tick in ticks])
    axes.set(title=title, xlabel="time (s)", ylabel="kHz")


def draw_confusion(predictions: pd.DataFrame) -> Figure:
    """Counts of clips, shaded by their share of the true class."""
    counts = confusion(predictions)
    shares = counts.div(counts.sum(axis=1), axis=0)
    shown = np.sort(np.argsort(np.diag(shares), kind="stable")[:MOST_CLASSES])
    size = min(11, 4 + 0.2 * len(shown))
    picture, axes = figure(width=size, height=size)
    axes.imshow(shares.iloc[shown, shown], cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts.iloc[shown, shown]):
        if count:
            colour = "white" if shares.iloc[shown[row], shown[column]] > 0.55 else "black"
            axes.text(column, row, count, ha="center", va="center", color=colour, fontsize=8)
    axes.set_xticks(range(len(shown)), short_labels(counts.index[shown]), rotation=90)
    axes.set_yticks(range(len(shown)), short_labels(counts.index[shown]))
    title = "Clips" if len(shown) == len(counts) else f"Clips of the {len(shown)} weakest classes"
    axes.set(title=title, xlabel="predicted", ylabel="true")
    return picture


def draw_recall(predictions: pd.DataFrame) -> Figure:
    """Each class's recall with its interval, the weakest at the top."""
    scores = class_scores(predictions).sort_values("recall", kind="stable")[:MOST_CLASSES]
    picture, axes = figure(height=1.2 + 0.22 * len(scores))
    rows = np.arange(len(scores))
    axes.hlines(rows, scores["low"], scores["high"], color=COLOURS[5])
    axes.plot(scores["recall"], rows, "o", clip_on=False)
    axes.set_yticks(
        rows, [f"{name} ({n})" for name, n in zip(short_labels(scores["label"]), scores["clips"])]
    )
    axes.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5), xlabel="recall, with its 95% interval")
    axes.set_title("Class (clips)")
    return picture


def confidence_table(predictions: pd.DataFrame) -> pd.DataFrame:
    """For each lowest confidence accepted: the share of clips kept, and the share of those that is right."""
    levels = np.linspace(0, 1, 101)
    kept = predictions["confidence"].to_numpy(float) >= levels[:, None]
    right = (predictions["label"] == predictions["truth"]).to_numpy()
    share_right = (kept & right).sum(axis=1) / np.where(kept.any(axis=1), kept.sum(axis=1), np.nan)
    return pd.DataFrame({"confidence": levels, "kept": kept.mean(axis=1), "right": share_right}).round(4)


def draw_confidence(predictions: pd.DataFrame, threshold: float | None = None) -> Figure:
    """What demanding a higher confidence gains in accuracy, and costs in clips."""
    (picture, axes), table = figure(width=7), confidence_table(predictions)
    axes.plot(table["confidence"], table["right"], label="right, of the clips kept")
    axes.plot(table["confidence"], table["kept"], label="clips kept")
    if threshold is not None:
        axes.axvline(threshold, color="black", linewidth=0.8)
    axes.set(xlim=(0, 1), ylim=(0, 1.03), xlabel="lowest confidence accepted", ylabel="share")
    axes.legend(loc="lower left")
    return picture
