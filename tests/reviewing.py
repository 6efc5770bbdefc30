"""Driving the review panel as the browser does. Use it with `from reviewing import ...  # noqa: F401`."""

import html
import re

import pytest

from dolphinlab.views.review import exporter
from dolphinlab.views.review.panel import Review


def ask(panel, do, **values):
    """Send a request, and return what the panel says."""
    panel.answer({"do": do, "seen": panel.seen, **values})
    return html.unescape(re.sub("<.*?>", "", panel.message))


def opened(folder, group):
    panel = Review(folder)
    ask(panel, "tab", tab="Types")
    ask(panel, "group", group=group)
    return panel


@pytest.fixture(autouse=True)
def exports_in_process(monkeypatch):
    """A new process for each export takes seconds. The tests in a browser start real ones."""

    def run(self):
        try:
            exporter._export_or_complain(self._command[-1])
        except SystemExit as complaint:
            return str(complaint)
        return ""

    monkeypatch.setattr(exporter.Exporter, "_run", run)
