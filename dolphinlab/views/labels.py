"""How a name appears in a figure: its colour, and a label that fits."""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain, cycle, takewhile

from matplotlib.axes import Axes

from dolphinlab.views.style import COLOURS

GREY = "#7d8894"
# Each further colour is the farthest, in Oklab, from all before it. Grey is left to the untyped.
TYPE_COLOURS = (
    *COLOURS[:-1],
    "#005000", "#a068f8", "#1020a8", "#48d050", "#d82860", "#004868", "#b838b0", "#603000", "#607028",
    "#e878f8", "#b8a0f0", "#5888f8", "#4850d8", "#f89080", "#a81000", "#9068b0", "#007070", "#008800",
    "#680070", "#483060", "#90c080",
)  # fmt: skip
_NUMBERED = re.compile(r"[tp](\d{1,6})")
_LETTERS_PER_INCH = 12  # of a tick label


def _own_place(name: str) -> int:
    if name == "clicks":  # nearly every study has this type, and few have so many numbered ones
        return len(TYPE_COLOURS) - 1
    numbered = _NUMBERED.fullmatch(name)
    return (int(numbered[1]) - 1 if numbered else zlib.crc32(name.encode())) % len(TYPE_COLOURS)


@lru_cache(maxsize=16)
def _places(names: frozenset[str]) -> dict[str, int]:
    """A numbered type keeps its colour. Any other keeps its own if it is free, or takes a free one."""
    places = {name: _own_place(name) for name in names if _NUMBERED.fullmatch(name)}
    taken = set(places.values())
    for name in sorted(names - places.keys()):
        if _own_place(name) not in taken:
            places[name] = _own_place(name)
            taken.add(places[name])
    free = [place for place in range(len(TYPE_COLOURS)) if place not in taken]
    shared = cycle(reversed(range(len(TYPE_COLOURS))))  # with rarer types, whose numbers are higher
    return places | dict(zip(sorted(names - places.keys()), chain(free, shared)))


def colour_of(name: str, among: Iterable[str] = ()) -> str:
    """The colour of a type or pattern, the same in every picture. Untyped calls are grey.

    among: all the types of the study, shown or not. No two then share a colour while any is free.
    """
    if not name:
        return GREY
    return TYPE_COLOURS[_places(frozenset(among) - {""}).get(name, _own_place(name))]


def label_width(text: str) -> int:
    """In Latin letters; a Japanese one is as wide as two."""
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def _start(text: str, width: int) -> str:
    text = text[: max(0, width)]
    while text and label_width(text) > width:
        text = text[:-1]
    return text


def _ends(name: str, width: int) -> str:
    """The start and the end of a name, where a number often stands."""
    if label_width(name) <= width:
        return name
    end = _start(name[::-1], (width - 1) // 3)[::-1]
    return f"{_start(name, width - 1 - label_width(end))}…{end}"


def _where_it_differs(name: str, others: Iterable[str], width: int) -> str:
    """The start of a name, and the part that tells it from the most similar of the others."""
    shared = max(sum(takewhile(bool, map(str.__eq__, name, other))) for other in others)
    word = name.rfind(" ", max(0, shared - width // 4), shared) + 1 or max(0, shared - 1)
    start = _start(name[:word], width // 3)
    part = _start(name[word:], width - 2 - label_width(start))
    return start + "…" * (len(start) < word) + part + "…" * (word + len(part) < len(name))


def short_labels(names: Iterable[object], width: int = 28) -> list[str]:
    """A label of at most `width` letters for each name. Different names get different labels."""
    texts = [str(name) for name in names]
    one_line = {text: re.sub(r"[\x00-\x1f]", " ", text) for text in texts}
    labels = {text: _ends(line, width) for text, line in one_line.items()}
    uses, first_tries = Counter(labels.values()), labels.copy()
    for text, line in one_line.items():
        if uses[labels[text]] > 1 and label_width(line) > width:
            twins = (
                one_line[other] for other in labels if first_tries[other] == labels[text] and other != text
            )
            labels[text] = _where_it_differs(line, twins, width)
    uses = Counter(labels.values())
    for number, text in enumerate(sorted(text for text in labels if uses[labels[text]] > 1), 1):
        labels[text] = _ends(one_line[text], width - len(f" #{number}")) + f" #{number}"
    return [labels[text] for text in texts]


def two_lines(label: str, first: int, second: int) -> str:
    """A label on lines of these widths, broken between words if it can be."""
    if label_width(label) <= second:
        return label
    start = _start(label, first)
    words = start if label[len(start) :][:1] in ("", " ") else start.rpartition(" ")[0]
    if words and label_width(label[len(words) :].lstrip()) <= second:
        start = words
    return f"{start}\n{label[len(start) :].lstrip()}"


def name_columns(axes: Axes, names: Iterable[object], width: int = 24) -> None:
    """Label the places 0, 1, ... along x, upright if the labels would touch. Set any `xlim` first."""
    labels = short_labels(names, width)
    inches = axes.get_position().width * axes.figure.bbox.width / axes.figure.dpi
    left, right = axes.get_xlim()
    room = _LETTERS_PER_INCH * inches / max(len(labels), abs(right - left))
    crowded = max(map(label_width, labels), default=0) + 1 > room
    axes.set_xticks(range(len(labels)), labels, rotation=90 * crowded)
