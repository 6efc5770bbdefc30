import numpy as np
import pandas as pd
import pytest

from dolphinlab.discovery.performance import box_snr_db, outcomes, performance
from dolphinlab.discovery.scoring import match


def boxes(*rows, names="onset_s offset_s low_hz high_hz"):
    return pd.DataFrame(rows, columns=names.split()).assign(file="a")


def scored(truth, calls, files=("a",)):
    matches = outcomes(truth, calls).assign(snr_db=np.nan)
    return performance(matches, truth, calls, list(files), np.random.default_rng(0))


def naive_match(truth, calls):
    on = truth["onset_s"].to_numpy()[:, None], calls["onset_s"].to_numpy()
    off = truth["offset_s"].to_numpy()[:, None], calls["offset_s"].to_numpy()
    share = (np.minimum(*off) - np.maximum(*on)) / (np.maximum(*off) - np.minimum(*on))
    share *= truth["file"].to_numpy()[:, None] == calls["file"].to_numpy()
    found = np.full(len(truth), -1)
    while share.max() >= 0.5:
        row, column = np.unravel_index(share.argmax(), share.shape)
        found[row], share[row], share[:, column] = column, 0, 0
    return found


@pytest.mark.parametrize("seed", range(10))
def test_matching_equals_the_search_through_all_pairs_even_in_ties(seed):
    rng = np.random.default_rng(seed)
    truth, calls = (
        pd.DataFrame({"file": rng.choice(list(files), 60), "onset_s": rng.integers(20, size=60) / 2}).assign(
            offset_s=lambda table: table["onset_s"] + rng.integers(1, 6, 60) / 2
        )
        for files in ("abc", "bcd")
    )
    assert match(truth, calls).tolist() == naive_match(truth, calls).tolist()


def test_bands_tell_apart_calls_that_sound_together():
    truth = boxes((1, 2, 4000, 8000), (1.1, 2, 11000, 15000), (5, 6, 4000, 8000), (8, 9, np.nan, np.nan))
    calls = boxes((1, 2, 12000, 12000), (1.1, 2, 5000, 9000), (5, 6, 9000, 16000), (8, 9, 9000, 9500))
    table = outcomes(truth, calls.assign(id=["flat", "low", "overtone", "any"]))
    assert table["id"].tolist() == ["low", "flat", "", "overtone", "any"]
    assert table["outcome"].tolist() == ["found", "found", "missed", "false", "found"]


def test_a_point_marks_the_call_around_it_and_a_fragment_is_partial():
    truth = boxes((1.5, 1.5), (3, 3), (5, 6), (8, 9), names="onset_s offset_s")
    table = outcomes(truth, boxes((1, 2), (5, 5.3), names="onset_s offset_s"))
    assert table["outcome"].tolist() == ["found", "missed", "missed", "false", "missed"]
    assert table["partial"].tolist() == [False, False, True, True, False]


def test_a_higher_score_leaves_an_annotation_to_another_call():
    calls = boxes((1, 2, 0.57), (1.2, 2, 0.9), (7, 8, 0.7), names="onset_s offset_s score")
    curve = scored(boxes((1, 2), (4, 5), names="onset_s offset_s"), calls).by_score
    assert curve["least_score"].tolist() == [0.57, 0.7, 0.9]
    assert curve["precision"].tolist() == pytest.approx([1 / 3, 1 / 2, 1])
    assert curve["recall"].tolist() == [0.5] * 3


def test_examples_earn_no_name_and_a_missed_call_has_none():
    truth = pd.DataFrame({"file": "a", "onset_s": range(6), "offset_s": np.arange(6) + 0.5})
    calls = truth[:5].assign(type=["x", "x", "x", "y", "x"], label=["x", "x", "", "", ""])
    total = scored(truth.assign(label=["x", "x", "x", "x", "", "y"]), calls).summary.iloc[0]
    assert (total["name_accuracy"], total["name_accuracy_if_found"]) == pytest.approx((1 / 3, 1 / 2))
    assert total["examples"] == 2


def test_intervals_count_recordings_and_not_calls():
    truth = pd.DataFrame({"file": np.repeat(list("abcdef"), 100), "onset_s": np.arange(600.0)})
    truth["offset_s"] = truth["onset_s"] + 0.5
    total = scored(truth, truth[:300], "abcdef").summary.iloc[0]
    assert total["recall_low"] < 0.2 and total["recall"] == 0.5 and total["recall_high"] > 0.8
    assert np.isnan(scored(truth[:200], truth[:100], "ab").summary["recall_low"][0])


def test_without_calls_or_annotations_a_share_of_nothing_is_blank():
    one = boxes((1, 2, 1, 2))
    assert scored(one, one[:0]).summary[["precision", "recall"]].fillna(-1).iloc[0].tolist() == [-1, 0]
    assert scored(one[:0], one).summary[["precision", "recall"]].fillna(-1).iloc[0].tolist() == [0, -1]


def test_a_hundred_thousand_calls_in_one_file_under_a_long_train():
    onsets_s = np.arange(100_000.0)
    truth = pd.DataFrame({"file": "a", "onset_s": onsets_s, "offset_s": onsets_s + 0.8})
    calls = pd.concat([truth[::2], boxes((0, 1e5), names="onset_s offset_s")])
    assert outcomes(truth, calls)["outcome"].value_counts().tolist() == [50_000, 50_000, 1]


def test_the_ratio_of_a_box_is_that_of_the_line_in_its_band():
    level_db = np.zeros((50, 100))
    level_db[:, 18:23], level_db[:, 70:75], level_db[3] = 10 * np.log10(11), 30, 50  # and a click
    assert box_snr_db(level_db, slice(10, 40)) == pytest.approx(10)
