"""What every notebook must look like. Running them is left to nbval and `dolphinlab reproduce`."""

import re

import jupytext
import pytest

from dolphinlab.bundled import NOTEBOOKS
from dolphinlab.views.contents import SECTIONS, section
from dolphinlab.views.pages import markdown, summary
from dolphinlab.views.running import defaults

NAMES = sorted(
    {
        path.relative_to(NOTEBOOKS).with_suffix("").as_posix()
        for path in NOTEBOOKS.rglob("*")
        if path.suffix in (".py", ".ipynb") and ".ipynb_checkpoints" not in path.parts
    }
)


def read(name, suffix=".py"):
    return jupytext.read(NOTEBOOKS / f"{name}{suffix}")


def sources(name, kind):
    return [cell.source for cell in read(name).cells if cell.cell_type == kind]


@pytest.mark.parametrize("name", NAMES)
def test_the_pair_is_in_sync(name):
    script, notebook = (
        [(cell.cell_type, cell.source, cell.metadata.get("tags", [])) for cell in read(name, suffix).cells]
        for suffix in (".py", ".ipynb")
    )
    assert script == notebook, f"run: jupytext --sync notebooks/{name}.py"


@pytest.mark.parametrize("name", NAMES)
def test_the_ipynb_holds_no_outputs(name):
    notebook = read(name, ".ipynb")
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    assert "widgets" not in notebook.metadata
    assert notebook.metadata.kernelspec.name == "python3"


@pytest.mark.parametrize("name", NAMES)
def test_it_has_a_title_and_the_usual_parameters(name):
    notebook = read(name)
    if section(name) == "reports":
        assert "folder" in defaults(notebook)
    else:
        assert section(name) in SECTIONS
        assert notebook.cells[0].source.startswith("# ") and all(summary(notebook))
        assert {"data": "simulated", "seed": 0}.items() <= defaults(notebook).items()


@pytest.mark.parametrize("name", [name for name in NAMES if section(name) == "lessons"])
def test_a_lesson_has_a_widget_and_uses_its_data_parameter(name):
    code = "\n".join(sources(name, "code")[1:])
    assert "explore(" in code and re.search(r"\bdata\b", code)


@pytest.mark.parametrize("name", NAMES)
def test_links_lead_to_notebooks_and_formulas_convert(name):
    text = "\n\n".join(sources(name, "markdown"))
    for target in re.findall(r"\]\(([^):#]+\.ipynb)[#)]", text):
        assert ((NOTEBOOKS / name).parent / target).is_file(), target
    # A command that the converter does not know is left in the page as it was typed.
    assert not re.findall(r'<mi>\\[a-zA-Z]+</mi>|class="math[^>]*>\s*<code>.*', markdown(text))


@pytest.mark.parametrize("name", [name for name in NAMES if "data" in defaults(read(name))])
def test_a_misspelt_data_parameter_meets_its_check_in_every_run(name):
    unconditional = r"^\w.*\b(wants_public|material|animal_set)\((\S+, )?data\b"
    assert re.search(unconditional, "\n".join(sources(name, "code")), re.MULTILINE)
