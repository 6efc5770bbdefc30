"""Running a notebook with papermill, in the Python that runs this code."""

import ast
import asyncio
import os
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbformat import NotebookNode, reads
from papermill.engines import papermill_engines
from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook

from dolphinlab.errors import InputError

_WATCH_S = 0.2
_THREAD_LIMITS = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def read_notebook(text: str) -> NotebookNode:
    """The notebook in the text of an .ipynb file."""
    return reads(text, as_version=4)


def defaults(notebook: NotebookNode) -> dict[str, Any]:
    """The names that the cell tagged `parameters` sets, with their values (None if computed)."""
    values: dict[str, Any] = {}
    cells = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])]
    for line in ast.parse(cells[0].source if cells else "").body:
        match line:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                values[name] = None
                with suppress(ValueError):
                    values[name] = ast.literal_eval(value)
    return values


def run_notebook(
    notebook: NotebookNode,
    parameters: Mapping[str, Any],
    *,
    threads: int | None = None,
    stop: threading.Event | None = None,
) -> tuple[NotebookNode, str]:
    """The executed notebook, and the error that stopped it or "".

    `threads` limits numba and BLAS. Another thread can end the run by setting `stop`.
    """
    known = defaults(notebook)
    if unknown := [name for name in parameters if name not in known]:
        raise InputError(f"The notebook has no parameter {unknown[0]!r}. It has: {', '.join(known)}.")
    environment = os.environ | dict.fromkeys(_THREAD_LIMITS if threads else (), str(threads))

    class OwnKernel(AsyncKernelManager):
        # An installed "python3" kernel may belong to another environment. -P and ignore_cwd keep a
        # stray script in the working folder from being imported in place of a library.
        kernel_spec = KernelSpec(
            argv=[sys.executable, "-P", "-m", "ipykernel_launcher", "-f", "{connection_file}",
                  "--InteractiveShellApp.ignore_cwd=True", "--HistoryManager.enabled=False"],
            language="python",
        )  # fmt: skip

        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            await super().start_kernel(**options, **quiet, env=environment)
            self.watch()

        def watch(self) -> None:
            if not (stop and self.has_kernel):
                return
            if stop.is_set():
                self.provisioner.process.kill()  # type: ignore[union-attr]
            else:
                asyncio.get_running_loop().call_later(_WATCH_S, self.watch)

    # papermill's single call would read braces in a path as a template, and drop a notebook that failed.
    notebook = load_notebook_node(notebook)
    if parameters:
        notebook = parameterize_notebook(notebook, dict(parameters), kernel_name="python3", language="python")
    try:
        notebook = papermill_engines.execute_notebook_with_engine(
            None, notebook, "python3", progress_bar=False, kernel_manager_class=OwnKernel, start_timeout=300
        )
    except RuntimeError as error:
        return notebook, f"Python stopped, perhaps for lack of memory ({error})."
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            if output.output_type == "error":
                return notebook, f"cell {cell.execution_count}: {output.ename}: {output.evalue}"
    return notebook, ""
