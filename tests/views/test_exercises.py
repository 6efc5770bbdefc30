import numpy as np
import pytest

from dolphinlab.views.exercises import NOT_DONE, RIGHT, WRONG, check
from dolphinlab.views.showing import onto_sheet


@pytest.mark.parametrize(
    ("answer", "expected", "verdict"),
    [
        (..., 1, NOT_DONE),
        ([1, None], [1, 2], NOT_DONE),
        ({"a": ...}, lambda answer: answer["a"] > 0, NOT_DONE),
        (0, 0, RIGHT),
        (1.05, 1, RIGHT),
        (1.2, 1, WRONG),
        (np.nan, 1, WRONG),
        (np.ones(3), 1, WRONG),
        ("1", 1, WRONG),
        ([np.arange(2), [3], "ab"], [[0, 1], np.array([3]), "ab"], RIGHT),
        ([1], [1, 2], WRONG),
        (3, lambda answer: answer > 2, RIGHT),
        (2, lambda answer: answer > 2, WRONG),
    ],
)
def test_the_verdict(tmp_path, answer, expected, verdict):
    with onto_sheet(tmp_path) as sheet:
        check(answer, expected, within=0.1, hint="Count again.")
    (said,) = sheet.parts
    assert f">{verdict}" in said and ("Count again." in said) == (verdict == WRONG)
