"""Rules as regular expressions: made from alignments, written as text, and matched (lesson 7).

As text a rule reads `p01 (p02 p03|p04 p05) .* p06`. As an array it is `[column, 2]`, padded with END: two
equal codes are a fixed sound, a run of unequal ones is a choice, and GAP is the wildcard.
"""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise

import numpy as np
from numba import njit

from dolphinlab.comparison.alignment import END, GAP
from dolphinlab.comparison.sequences import Sequences
from dolphinlab.errors import InputError
from dolphinlab.threads import in_threads

WILDCARD = ".*"
_PER_THREAD = 1_000_000  # rules times sounds
_BITS = 63  # of a signed 64-bit number
_NAME = r"(?:\\.|[^\s()|\\])+"
_ELEMENT = re.compile(rf"\s*(?:\(((?:\\.|[^()|\\])+)\|((?:\\.|[^()|\\])+)\)|({_NAME}))", re.DOTALL)


@njit(cache=True, nogil=True)
def from_alignments(alignments: np.ndarray, trim: bool, blur: bool) -> np.ndarray:
    """Matches stay, substitutions become choices and gaps become wildcards.

    How sounds pair up beside a gap or at the ends is mostly an accident. So `trim` drops what lies outside
    the first and last match, and `blur` makes a wildcard of the whole of a stretch that holds a gap.
    """
    rules = np.full(alignments.shape, END, np.int32)
    for pair in range(len(alignments)):
        columns, rule = alignments[pair], rules[pair]
        n = since_match = 0
        wild = swap = False
        for k in range(len(columns)):
            x, y = columns[k, 0], columns[k, 1]
            if x == END:
                continue
            if x == GAP or y == GAP:
                wild = True
                n = since_match if blur else n
            elif x == y or not ((blur and wild) or (trim and since_match == 0)):
                if wild and n:
                    rule[n, 0] = rule[n, 1] = GAP
                    n += 1
                if n == 0 or rule[n - 1, 0] == rule[n - 1, 1]:
                    swap = x > y  # (a|b) and (b|a) are one rule
                rule[n, 0], rule[n, 1] = (y, x) if swap else (x, y)
                n, wild = n + 1, False
                since_match = n if x == y else since_match
        for k in range(since_match if trim else n, len(rule)):
            rule[k, 0] = rule[k, 1] = END
    return rules


def to_text(rule: np.ndarray, names: Sequence[str]) -> str:
    def spell(codes: Sequence[int]) -> str:
        return " ".join(WILDCARD if c == GAP else re.sub(r"[\s()|\\*]", r"\\\g<0>", names[c]) for c in codes)

    parts = []
    for choice, run in groupby(rule[rule[:, 0] != END].tolist(), lambda column: column[0] != column[1]):
        one, other = zip(*run)
        parts.append(f"({spell(one)}|{spell(other)})" if choice else spell(one))
    return " ".join(parts)


def elements(text: str) -> list[list[list[str]]]:
    """A rule's elements, each a list of options: none for a wildcard, one for a sound, two for a choice."""
    found, at = [], 0
    while element := _ELEMENT.match(text, at):
        sides = [
            re.findall(_NAME, side, re.DOTALL) for side in element.groups() if side not in (None, WILDCARD)
        ]
        found.append([[re.sub(r"(?s)\\(.)", r"\1", name) for name in side] for side in sides])
        at = element.end()
    choices = [options for options in found if len(options) == 2]
    uneven = any(not a or len(a) != len(b) or any(x == y for x, y in zip(a, b)) for a, b in choices)
    touching = any(len(a) == len(b) == 2 for a, b in pairwise(found))
    if text[at:].strip() or not any(found) or uneven or touching:
        raise InputError(f"{text!r} is not a rule as dolphinlab writes them, such as 'p01 (p02|p03) .* p04'.")
    return found


def from_texts(texts: Sequence[str], names: Sequence[str]) -> np.ndarray:
    """Rules as an array. A sound that is not among `names` gets a code that matches nothing."""
    code = {name: number for number, name in enumerate(names)}
    rules = []
    for text in texts:
        columns = []
        for options in elements(text):
            sides = [[code.setdefault(name, len(code)) for name in side] for side in options] or [[GAP]]
            columns += list(zip(sides[0], sides[-1]))
        rules.append(columns)
    width = max(map(len, rules), default=0)
    padded = [rule + [(END, END)] * (width - len(rule)) for rule in rules]
    return np.array(padded, np.int32).reshape(len(rules), width, 2)


@njit(cache=True, nogil=True)
def _matches(rules: np.ndarray, codes: np.ndarray, bounds: np.ndarray, found: np.ndarray) -> None:
    # One bit for each sound (modulo _BITS) rules out most sequences at a glance.
    holds = np.zeros(len(bounds) - 1, np.int64)
    for s in range(len(holds)):
        for at in range(bounds[s], bounds[s + 1]):
            holds[s] |= 1 << (codes[at] % _BITS)
    for r in range(len(rules)):
        rule, needs, width = rules[r], 0, 0
        while width < len(rule) and rule[width, 0] != END:
            if rule[width, 0] == rule[width, 1] != GAP:
                needs |= 1 << (rule[width, 0] % _BITS)
            width += 1
        for s in range(len(holds)):
            if holds[s] & needs != needs:
                continue
            block = k = 0  # the first column after the last wildcard, and the column under test
            at, stop = bounds[s], bounds[s + 1]  # where that block is being tried
            side = -1  # the option taken in the present choice
            while k < width:
                if rule[k, 0] == GAP:
                    at, block, k, side = at + k - block, k + 1, k + 1, -1
                    continue
                if at + k - block >= stop:
                    break
                code = codes[at + k - block]
                if rule[k, 0] == rule[k, 1]:
                    side = -1
                elif side < 0:
                    side = int(code == rule[k, 1])
                if code == rule[k, max(side, 0)]:
                    k += 1
                else:
                    at, k, side = at + 1, block, -1
            found[r, s] = k == width


def matches(rules: np.ndarray, sequences: Sequences) -> np.ndarray:
    """Whether each rule occurs anywhere in each sequence, as `[rule, sequence]`.

    The blocks between wildcards have fixed lengths, so the earliest place for each is always the best.
    No wildcard is ever reconsidered, and the time is linear in the sequence.
    """
    found = np.zeros((len(rules), len(sequences.lengths)), bool)
    rules, step = np.ascontiguousarray(rules), 1 + _PER_THREAD // max(1, len(sequences.codes))

    def fill(first: int) -> None:
        _matches(rules[first : first + step], sequences.codes, sequences.bounds, found[first : first + step])

    list(in_threads(fill, range(0, len(rules), step)))
    return found
