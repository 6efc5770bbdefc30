import json
import re
import sys

import pytest
import tiny
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from dolphinlab.errors import InputError
from dolphinlab.views import pages
from dolphinlab.views.running import defaults, run_notebook


def test_text_arrives_as_text_in_this_python(tmp_path, monkeypatch, capfd):
    kernel = tmp_path / "kernels/python3"
    kernel.mkdir(parents=True)
    spec = {"argv": ["no-such-python"], "display_name": "Other", "language": "python"}
    (kernel / "kernel.json").write_text(json.dumps(spec))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    (tmp_path / "tqdm.py").write_text("raise ImportError('a script of the user')")
    monkeypatch.chdir(tmp_path)
    texts = ['a"b\'c"""', "$HOME ${x} {x} {", "one\n%time two\r\n!ls", "C:\\new\\", "007", "é 🐬?", ""]
    names = [f"text{number}" for number in range(len(texts))]
    notebook = tiny.notebook(
        f"import json, sys, tqdm\nprint(json.dumps([sys.executable, {', '.join(names)}]))",
        parameters="\n".join(f"{name} = 'default'" for name in names),
    )
    executed, error = run_notebook(notebook, dict(zip(names, texts)))
    assert error == ""
    assert json.loads("".join(output.text for output in executed.cells[-1].outputs)) == [
        sys.executable,
        *texts,
    ]
    assert capfd.readouterr() == ("", "")


def test_parameters_are_read_and_a_misspelt_one_is_refused():
    notebook = tiny.notebook(parameters="seed: int = -1  # a = 2\nsizes = (1,\n 2)\nfolder = str(1)")
    assert defaults(notebook) == {"seed": -1, "sizes": (1, 2), "folder": None}
    with pytest.raises(InputError, match=r"no parameter 'sead'.*seed"):
        run_notebook(notebook, {"sead": 1})


def test_a_kernel_that_dies_is_an_error():
    assert "Python stopped" in run_notebook(tiny.notebook("import os\nos._exit(1)"), {})[1]


def test_a_report_shows_results_but_no_code_or_paths(tmp_path, monkeypatch):
    code = "import pathlib, warnings\nwarnings.warn(folder)\npathlib.Path(folder, 'x').read_text()"
    tiny.write_pair(tmp_path / "reports/tiny", code, parameters="folder = ''")
    monkeypatch.setattr(pages, "NOTEBOOKS", tmp_path)
    folder = tmp_path / "it's {a} $folder"
    folder.mkdir()
    with pytest.raises(InputError, match=r"report failed: cell 3: FileNotFoundError"):
        pages.render_report("tiny", folder)
    assert not (folder / "report.html").exists()
    (folder / "x").write_text("<b>12 calls")
    html = pages.render_report("tiny", folder).read_text(encoding="utf-8")
    assert "&lt;b&gt;12 calls" in html and "<title>Tiny</title>" in html
    assert "pathlib" not in html and str(tmp_path) not in html


def test_formulas_become_mathml():
    html = pages.markdown("Let $a_i * b_i * c$ cost \\$5.\n\n$$\n\\frac{1}{2}\n$$\n\n`$x$`")
    assert html.count("<math") == 2 and 'display="block"' in html and "<mfrac>" in html
    assert "<em>" not in html and "$5" in html and "<code>$x$</code>" in html
    assert pages.markdown(r"$$\begin{aligned} a &= 1 \\ b &= 2 \end{aligned}$$").count("<mtr>") == 2


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("../lessons/04_dtw.ipynb", "../lessons/04_dtw.html"),
        ("tour.ipynb#Next-step", "tour.html#Next-step"),
        ("https://example.org/a.ipynb", "https://example.org/a.ipynb"),
        ("calls.csv", "calls.csv"),
    ],
)
def test_links_to_notebooks_lead_to_their_pages(target, expected):
    html = pages.markdown(f"## Next step\n[there]({target})")
    assert f'href="{expected}"' in html and 'id="Next-step"' in html


def test_a_lesson_shows_code_and_stills_and_loads_nothing():
    widget = {"application/vnd.jupyter.widget-view+json": {"model_id": "0"}, "text/plain": "shift: <3"}
    outputs = [
        new_output("stream", name="stderr", text="\r 50%|##"),
        new_output("stream", name="stderr", text="\r      \rA note\n"),
        new_output("display_data", widget | {"image/png": "AAAA"}),
        new_output("display_data", widget),
    ]
    cells = [new_markdown_cell("# A & B"), new_code_cell("import x", outputs=outputs)]
    html = pages.notebook_page(new_notebook(cells=cells))
    assert '<span class="kn">import</span>' in html and "<title>A &amp; B</title>" in html
    assert "A note" in html and "50%|" not in html
    assert "shift: &lt;3" in html and "An interactive panel" in html
    assert re.findall(r'(?:src|href)="([^"]*)"', html) == ["data:image/png;base64,AAAA"]
    assert "<script" not in html and "url(" not in html and "default-src 'none'" in html
