"""Describing whole calls, and grouping them into types."""

from dolphinlab.discovery.calltypes.catalogue import Catalogue, learn_catalogue
from dolphinlab.discovery.calltypes.cues import (
    LINE_WEIGHTS,
    STEPS,
    WEIGHTS,
    combine,
    cues,
    line_cues,
    outline,
    principal_axes,
    stretch,
)
from dolphinlab.discovery.calltypes.grouping import NO_GROUP, group, neighbour_links
from dolphinlab.discovery.calltypes.own_functions import Call
from dolphinlab.discovery.calltypes.similarity import Similarity

__all__ = [
    "LINE_WEIGHTS", "NO_GROUP", "STEPS", "WEIGHTS", "Call", "Catalogue", "Similarity", "combine", "cues",
    "group", "learn_catalogue", "line_cues", "neighbour_links", "outline", "principal_axes", "stretch",
]  # fmt: skip
