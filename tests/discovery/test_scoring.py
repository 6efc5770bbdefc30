import pandas as pd
import pytest

from dolphinlab.discovery import scoring

TRUTH = pd.DataFrame({"file": "a", "onset_s": range(10), "label": list("xxxxxyyyyy")}).eval(
    "offset_s = onset_s + 0.5"
)


def test_perfect_calls_score_one_whatever_their_names():
    calls = TRUTH.assign(type=TRUTH["label"].map({"x": "t2", "y": "t1"}), kind="tonal")
    assert scoring.score(TRUTH, calls) == {"f1": 1, "ari": 1, "type_f1": 1}
    assert scoring.homogeneity(TRUTH, calls) == pytest.approx(1)


def test_a_call_matches_once_and_only_by_half_its_span():
    calls = pd.DataFrame(
        {"file": list("aaab"), "onset_s": [0.1, 0, 1, 2], "offset_s": [0.5, 0.5, 1.2, 2.5], "type": "t"}
    )
    assert scoring.match(TRUTH, calls).tolist() == [1] + [-1] * 9
    assert scoring.score(TRUTH, calls) == pytest.approx({"f1": 2 / 14, "ari": 0, "type_f1": 1 / 6})
