"""A Jupyter server extension: saving one of the project's own notebooks changes only what was edited.

Notebooks elsewhere, such as the copies made by `dolphinlab notebooks`, are saved with their outputs.
"""

import re
from pathlib import Path
from typing import Any

from dolphinlab.bundled import NOTEBOOKS

# JupyterLab writes the local kernel's own name over this one.
KERNEL_NAME = "Python 3"
_KERNEL_NAME_IN_SCRIPT = re.compile(r"(?<=^#     display_name: ).*", re.MULTILINE)
_NOTEBOOK_METADATA = ("jupytext", "kernelspec")
_CELL_METADATA = ("tags", "lines_to_next_cell")


def _only(keys: tuple[str, ...], metadata: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in metadata.items() if key in keys}


def _as_written(cell: dict[str, Any]) -> dict[str, Any]:
    if cell["cell_type"] == "code":
        cell = cell | {"outputs": [], "execution_count": None}
    return cell | {"metadata": _only(_CELL_METADATA, cell["metadata"])}


def tidy(model: dict[str, Any], path: str, contents_manager: Any) -> None:
    """Take out of the file that is about to be saved all that running it has left there."""
    file = Path(contents_manager.root_dir, path.strip("/")).resolve()
    if not file.is_relative_to(NOTEBOOKS.resolve()):
        return
    if model["type"] == "notebook":
        notebook = model["content"]
        metadata = _only(_NOTEBOOK_METADATA, notebook["metadata"])
        if "kernelspec" in metadata:
            metadata["kernelspec"] = metadata["kernelspec"] | {"display_name": KERNEL_NAME}
        cells = [_as_written(cell) for cell in notebook["cells"]]
        model["content"] = notebook | {"metadata": metadata, "cells": cells}
    elif file.suffix == ".py" and model.get("format") == "text":
        model["content"] = _KERNEL_NAME_IN_SCRIPT.sub(KERNEL_NAME, model["content"], count=1)


def _load_jupyter_server_extension(server: Any) -> None:
    # Once all extensions have loaded, because jupytext's replaces the contents manager.
    server.io_loop.add_callback(lambda: server.contents_manager.register_pre_save_hook(tidy))
