"""The check at the end of each exercise in the lessons."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dolphinlab.views.showing import paragraph, show_html

NOT_DONE, RIGHT, WRONG = "Not done yet.", "Right.", "Not right yet."
_COLOURS = {NOT_DONE: "#8794a1", RIGHT: "#009e73", WRONG: "#d55e00"}


def _unfinished(answer: Any) -> bool:
    if isinstance(answer, Mapping):
        answer = list(answer.values())
    if isinstance(answer, list | tuple):
        return any(map(_unfinished, answer))
    return answer is None or answer is ...


def _agrees(answer: Any, expected: Any, within: float) -> bool:
    if isinstance(answer, list | tuple) and isinstance(expected, list | tuple):
        return len(answer) == len(expected) and all(_agrees(*pair, within) for pair in zip(answer, expected))
    answer, expected = np.asarray(answer), np.asarray(expected)
    if answer.shape != expected.shape:
        return False
    if {answer.dtype.kind, expected.dtype.kind} <= set("biufc"):
        return np.allclose(answer, expected, atol=within)
    return answer.tolist() == expected.tolist()


def check(answer: Any, expected: Any, *, within: float = 1e-8, hint: str = "") -> None:
    """Say whether `answer` is right. It is not done yet while it is, or holds, `...` or None.

    `expected` is the right value, to `within`, or a function that says whether an answer is right.
    """
    if _unfinished(answer):
        verdict, more = NOT_DONE, "Put your code in place of the three dots, and run the cell again."
    elif expected(answer) if callable(expected) else _agrees(answer, expected, within):
        verdict, more = RIGHT, ""
    else:
        with np.printoptions(precision=3, threshold=20, legacy="1.25"):
            verdict, more = WRONG, f"You have {str(answer)[:300]}. {hint}"
    text = f"{verdict} {more}".strip()
    show_html(paragraph(text, f"border-left: 4px solid {_COLOURS[verdict]}; padding-left: .6em"), text)
