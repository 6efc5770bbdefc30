"""Describing whole calls, and grouping them into types."""

from dolphinlab.discovery.calltypes.catalogue import Catalogue
from dolphinlab.discovery.calltypes.cues import (
    STEPS,
    WEIGHTS,
    combine,
    cues,
    drawn_line,
    outline,
    principal_axes,
    stretch,
)
from dolphinlab.discovery.calltypes.founding import grow_catalogue, learn_catalogue
from dolphinlab.discovery.calltypes.grouping import NO_GROUP, group, neighbour_links
from dolphinlab.discovery.calltypes.own_functions import Call
from dolphinlab.discovery.calltypes.similarity import Similarity

__all__ = [
    "NO_GROUP", "STEPS", "WEIGHTS", "Call", "Catalogue", "Similarity", "combine", "cues",
    "drawn_line", "group", "grow_catalogue", "learn_catalogue", "neighbour_links", "outline",
    "principal_axes", "stretch",
]  # fmt: skip
