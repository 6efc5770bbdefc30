"""Finding, tracing and measuring calls."""

from dolphinlab.discovery.calls.evidence import weigh
from dolphinlab.discovery.calls.excerpts import Recording
from dolphinlab.discovery.calls.measurements import CLICKS, PULSED, TONAL, measure
from dolphinlab.discovery.calls.survey import Survey, survey, survey_clip
from dolphinlab.discovery.calls.whistles import trace

__all__ = [
    "CLICKS", "PULSED", "TONAL", "Recording", "Survey", "measure", "survey", "survey_clip", "trace",
    "weigh",
]  # fmt: skip
