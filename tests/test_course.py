"""Each lesson runs, answers what it asks, and has exercises whose checks tell done from not done."""

import ast
import re
from itertools import pairwise

import jupytext
import pytest
from nbformat.v4 import new_code_cell

from dolphinlab.bundled import NOTEBOOKS
from dolphinlab.views.exercises import NOT_DONE, RIGHT
from dolphinlab.views.running import read_notebook, run_notebook

pytestmark = pytest.mark.parametrize(
    "lesson", sorted((NOTEBOOKS / "lessons").glob("*.ipynb")), ids=lambda path: path.stem
)
FOLDED = r"<details><summary>{}</summary>\n\n(.+?)\n\n</details>"


def solved(cells):
    """Each exercise's cell, with its solution put in just before the check."""
    for cell, after in pairwise(cells):
        if "exercise" in cell.metadata.get("tags", []):
            *given, check = map(ast.unparse, ast.parse(cell.source).body)
            folded = re.match(FOLDED.format("Solution"), after.source, re.DOTALL)
            assert check.startswith("check(") and folded, cell.source
            (solution,) = re.findall(r"```python\n(.+?)```", folded[1], re.DOTALL)
            yield new_code_cell("\n".join([*given, solution, check]), metadata={"tags": ["solved"]})


def verdicts(cells, tag):
    return [cell.outputs[-1].data["text/plain"] for cell in cells if tag in cell.metadata.get("tags", [])]


def test_every_prediction_has_its_answer_and_every_exercise_its_solution(lesson):
    cells = jupytext.read(lesson).cells
    text = "\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    questions = text.split("**Predict")[1:]
    assert questions
    for question in questions:
        assert re.search(FOLDED.format("Answer"), question.split("\n## ")[0], re.DOTALL), question[:200]
    numbered = re.findall(r"^\*\*\d+\.\*\*", text.partition("## Exercises")[2], re.MULTILINE)
    assert len(numbered) == len(list(solved(cells))) > 0


def test_it_runs_and_only_the_solutions_pass_their_checks(lesson):
    notebook = read_notebook(lesson.read_text(encoding="utf-8"))
    notebook.cells += list(solved(notebook.cells))
    notebook, error = run_notebook(notebook, {})
    assert not error
    untouched = verdicts(notebook.cells, "exercise")
    assert all(verdict.startswith(NOT_DONE) for verdict in untouched), untouched
    assert verdicts(notebook.cells, "solved") == [RIGHT] * len(untouched)
