"""JupyterLab on loopback in headless Chromium. Use it with `from browser import lab  # noqa: F401`."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time

import jupytext
import pytest

CHROMIUM_FLAGS = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]  # fmt: skip
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},  # or cells out of view are not in the page
}
PATIENCE_MS = 120_000


class Lab:
    """A running server: `root` is the folder it serves, and `browser` is Playwright's."""

    def __init__(self, browser, root, url, token):
        self.browser, self.root, self.url, self.token = browser, root, url, token

    def run(self, notebook, width=1400, height=1400):
        """Open a notebook (a NotebookNode), run all its cells, and return the Playwright page."""
        name = secrets.token_hex(4)
        jupytext.write(notebook, self.root / f"{name}.ipynb")
        page = self.browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(PATIENCE_MS)
        page.goto(f"{self.url}/lab/workspaces/{name}/tree/{name}.ipynb?token={self.token}")
        kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
        page.wait_for_function(f"() => {kernel}?.status === 'idle'")
        page.evaluate("async () => { await jupyterapp.commands.execute('notebook:run-all-cells') }")
        errors = page.locator("[data-mime-type='application/vnd.jupyter.stderr']", has_text="Traceback")
        assert not errors.all_inner_texts()
        return page


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("chromium is not on the PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=PATIENCE_MS)

    root, home = tmp_path_factory.mktemp("lab"), tmp_path_factory.mktemp("jupyter")
    for name, values in SETTINGS.items():
        path = home / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    private = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    private += ["JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    token = secrets.token_hex()
    command = [
        sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1",
        f"--port={port}", "--port-retries=0", "--expose-app-in-browser",
        "--LabApp.extension_manager=readonly",
    ]  # fmt: skip
    environment = os.environ | dict.fromkeys(private, str(home)) | {"JUPYTER_TOKEN": token}
    log = home / "server.log"
    with log.open("w") as stream:
        server = subprocess.Popen(command, cwd=root, env=environment, stdout=stream, stderr=stream)
    try:
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while "is running at" not in log.read_text():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        with playwright.sync_playwright() as driver:
            browser = driver.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
            yield Lab(browser, root, f"http://127.0.0.1:{port}", token)
            browser.close()
    finally:
        server.terminate()
        server.wait()
