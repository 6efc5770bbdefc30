"""A result beside a person's annotations: what became of each call, and the tables that a paper reports."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d

from dolphinlab.discovery.scoring import agreement, candidates, one_to_one

FOUND, MISSED, FALSE = OUTCOMES = ("found", "missed", "false")
BOX = ["file", "onset_s", "offset_s", "low_hz", "high_hz"]
SNR_STEP_DB = 3
_SLIVER = 0.05  # two boxes that share less of their joint span merely lie side by side
_LINE_BINS = 5  # that hold a whistle's power
_RESAMPLES, _FEWEST_RECORDINGS = 1000, 5


class Performance(NamedTuple):
    summary: pd.DataFrame
    matches: pd.DataFrame
    by_score: pd.DataFrame
    by_snr: pd.DataFrame
    by_label: pd.DataFrame
    by_recording: pd.DataFrame
    confusion: pd.DataFrame


def box_snr_db(level_db: np.ndarray, band: slice) -> float:
    """How far the loudest part of a band lies above the background, in a box's typical frame.

    It needs no trace, so calls that were missed are measured just as those that were found.
    """
    ratio = uniform_filter1d(10 ** (level_db / 10), _LINE_BINS, axis=1)[:, band]
    return 10 * np.log10(max(np.median(ratio.max(axis=1)) - 1, 0.01))


def outcomes(truth: pd.DataFrame, calls: pd.DataFrame) -> pd.DataFrame:
    """A row for each annotation, with the call that matches it if any, and one for each false call.

    The annotations have a `label`. A call that has one was given as an example.
    """
    truth = truth.reindex(columns=[*BOX, "label"]).reset_index(drop=True)
    calls = calls.reindex(columns=[*BOX, "id", "kind", "type", "score", "label"]).reset_index(drop=True)
    given = calls.pop("label")
    calls["example"] = given.notna() & (given.astype(str) != "")
    partners = one_to_one(candidates(truth, calls, by_band=True), len(truth), len(calls))
    true_near, found_near = candidates(truth, calls, by_band=True, least_share=_SLIVER).T

    marked = truth.join(calls.drop(columns=BOX).reindex(partners).reset_index(drop=True))
    marked["outcome"] = np.where(partners >= 0, FOUND, MISSED)
    marked["partial"] = truth.index.isin(true_near) & (partners < 0)
    false = calls.assign(outcome=FALSE, partial=calls.index.isin(found_near)).drop(partners[partners >= 0])
    table = pd.concat([marked, false]).sort_values(["file", "onset_s"], kind="stable", ignore_index=True)
    texts = {
        name: table[name].astype(object).fillna("").astype(str) for name in ("label", "id", "kind", "type")
    }
    table = table.assign(**texts, example=table["example"].isin([True]))
    return table[["outcome", *table.columns.drop("outcome")]]


def _rates(counts: pd.DataFrame) -> pd.DataFrame:
    """Counts of each outcome, with what follows from them. A share of nothing is blank."""
    found, missed, false = (counts[outcome] for outcome in OUTCOMES)
    return counts.assign(
        precision=found / (found + false),
        recall=found / (found + missed),
        f1=2 * found / (2 * found + missed + false),
    )


def counted_by(matches: pd.DataFrame, keys: pd.Series) -> pd.DataFrame:
    """The outcomes, precision and recall for each key."""
    which = pd.DataFrame({outcome: matches["outcome"] == outcome for outcome in OUTCOMES})
    return _rates(which.groupby(keys, observed=False).sum()).reset_index()


def _by_score(truth: pd.DataFrame, calls: pd.DataFrame) -> pd.DataFrame:
    """What each higher threshold would give. A call that drops out leaves its annotation to another."""
    scores = calls.reindex(columns=["score"])["score"].to_numpy(float)
    pairs, rows = candidates(truth, calls, by_band=True), []
    for least in np.unique(np.floor(np.round(100 * scores[~np.isnan(scores)], 6))) / 100:
        kept = scores >= least
        found = np.count_nonzero(one_to_one(pairs[kept[pairs[:, 1]]], len(truth), len(calls)) >= 0)
        rows.append((least, found, len(truth) - found, kept.sum() - found))
    return _rates(pd.DataFrame(rows, columns=["least_score", *OUTCOMES]))


def _intervals(by_recording: pd.DataFrame, rng: np.random.Generator) -> dict[str, float]:
    """95% intervals from resampling whole recordings, since the calls in one are not independent."""
    counts = by_recording[list(OUTCOMES)].to_numpy()
    totals = [counts[rng.integers(len(counts), size=len(counts))].sum(axis=0) for _ in range(_RESAMPLES)]
    rates = _rates(pd.DataFrame(totals, columns=OUTCOMES))
    return {
        f"{name}_{edge}": rates[name].quantile(share) if len(counts) >= _FEWEST_RECORDINGS else np.nan
        for name in ("precision", "recall", "f1")
        for edge, share in (("low", 0.025), ("high", 0.975))
    }


def _types(labelled: pd.DataFrame) -> dict[str, float]:
    """How the types agree with the labels. Examples were told their names, so they earn none."""
    scores = dict.fromkeys(["ari", "type_f1"], np.nan)
    if len(labelled):
        scores = agreement(labelled["label"].to_numpy(str), labelled["type"].to_numpy(str))
    return scores | {"name_accuracy": labelled["right_name"].mean()}


def _by_label(labelled: pd.DataFrame, confusion: pd.DataFrame) -> pd.DataFrame:
    table = counted_by(labelled, labelled["label"]).set_index("label")[[FOUND, MISSED, "recall"]]
    main = confusion[confusion["type"] != ""].drop_duplicates("label").set_index("label")
    return table.assign(
        main_type=main["type"].reindex(table.index, fill_value=""),
        in_main_type=main["calls"].reindex(table.index, fill_value=0) / table[FOUND],
        name_accuracy=labelled.groupby("label")["right_name"].mean(),
    ).reset_index()


def performance(
    matches: pd.DataFrame,
    truth: pd.DataFrame,
    calls: pd.DataFrame,
    files: list[str],
    rng: np.random.Generator,
) -> Performance:
    """Every table, from the `outcomes` of these annotations and calls in these files, with `snr_db` added."""
    by_recording = counted_by(matches, matches["file"].astype(pd.CategoricalDtype(files)))
    total = _rates(by_recording[list(OUTCOMES)].sum().to_frame().T)

    labelled = matches[matches["label"] != ""]
    labelled = labelled.assign(right_name=(labelled["type"] == labelled["label"]) * 1.0)
    labelled["right_name"] = labelled["right_name"].mask(labelled["example"])
    found = labelled[labelled["outcome"] == FOUND]
    confusion = found.groupby(["label", "type"]).size().reset_index(name="calls")
    confusion = confusion.sort_values(["label", "calls"], ascending=[True, False], ignore_index=True)

    summary = total.assign(
        **_types(labelled),
        **{f"{name}_if_found": value for name, value in _types(found).items()},
        **_intervals(by_recording, rng),
        recordings=len(files),
        examples=labelled["example"].sum(),
    )
    first = ["precision", "recall", "f1", "ari", "name_accuracy"]
    return Performance(
        summary=summary[[*first, *summary.columns.drop(first)]],
        matches=matches,
        by_score=_by_score(truth, calls),
        by_snr=counted_by(matches, (matches["snr_db"] // SNR_STEP_DB * SNR_STEP_DB).rename("from_db")),
        by_label=_by_label(labelled, confusion),
        by_recording=by_recording,
        confusion=confusion,
    )
