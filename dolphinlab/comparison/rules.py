"""Alignment-based learning of rules: section 3.3 of Kohlsdorf, Herzing and Starner (lesson 7)."""

import numpy as np
import pandas as pd
from numba import njit

from dolphinlab.comparison.alignment import END, align_all
from dolphinlab.comparison.expressions import from_alignments, matches, to_text
from dolphinlab.comparison.sequences import Sequences, split_at_silences

ALIGNED, ALIGNED_LENGTH, ALIGNED_SOUNDS = 200, 12, 1_200  # the excerpts whose pairs propose rules
JUDGED_SOUNDS, JUDGED_LENGTH = 10_000, 200  # the sample on which the proposals are judged
MAX_PROPOSALS = 1_000
MAX_RULES = 50
SHUFFLES = 10
RIVALS = 19  # so that one study in twenty has a rule although its order is random
RAREST_OPTION = 0.05  # of a rule's matches: a choice is an accident if one option is hardly ever taken
LEAST_NOVELTY = 0.1  # so that the score still ranks rules that bring no new sound
UNEXPLAINED_SHARE = 0.1  # a variant stays if the picked rules miss more than this of its sequences
CLEARLY_BETTER = 2  # times further from chance: a rule that extends another is then no mere variant
_HASH_FACTOR = 6_364_136_223_846_793_005  # Knuth's, for products that wrap around at 64 bits
COLUMNS = {"rule": str, "sequences": int, "shuffled": float, "score": float}


def find_rules(
    patterns: pd.DataFrame, *, gap_s: float, rng: np.random.Generator, threshold: int = 2
) -> pd.DataFrame:
    """Rules in a table of `file, onset_s, offset_s, type`. `learn_rules` explains the columns.

    gap_s: a longer silence ends a sequence.
    rng: draws the sequences that are aligned, and their shuffles.
    threshold: a rule must match more sequences than this.
    """
    sequences, _ = split_at_silences(patterns, gap_s)
    return learn_rules(sequences, rng=rng, threshold=threshold).assign(gap_s=float(gap_s))


def learn_rules(
    sequences: Sequences, *, rng: np.random.Generator, threshold: int = 2, rivals: int = RIVALS
) -> pd.DataFrame:
    """The rules that match more than `threshold` sequences and that chance would not give, the best first.

    `sequences` is the number that a rule matches, and `shuffled` the number to expect once each sequence
    is shuffled. `score` measures the excess. Rules are picked for their score, so the whole search is
    repeated on `rivals` shuffled copies, and a rule must beat the best rule of every one.
    """
    sample = _sample(sequences, rng)
    shuffles = [sample.shuffled(rng) for _ in range(SHUFFLES)]
    rules, found, chance, score = _search(sample, shuffles, rng, threshold, above=0)
    luck = 0.0
    for _ in range(rivals):
        if (score > luck).any():
            *_, lucky = _search(sample.shuffled(rng), shuffles, rng, threshold, above=luck)
            luck = lucky.max(initial=luck)
    order = np.argsort(-score, kind="stable")
    order = order[score[order] > luck]
    support = found.sum(1)
    lift = support / (chance + 1)
    best = order[_distinct(rules[order], found[order], score[order], lift[order])]
    total = matches(rules[best], sequences).sum(1)
    texts = [to_text(rule, sequences.names) for rule in rules[best]]
    values = texts, total, (chance[best] * total / support[best]).round(1), score[best].round(2)
    return pd.DataFrame(dict(zip(COLUMNS, values))).astype(COLUMNS)


def _score(support: np.ndarray, chance: np.ndarray) -> np.ndarray:
    return 2 * (np.sqrt(support + 1) - np.sqrt(chance + 1))  # a root evens out the noise of counts


def _search(
    sample: Sequences, shuffles: list[Sequences], rng: np.random.Generator, threshold: int, above: float
) -> tuple[np.ndarray, ...]:
    """The frequent rules that score `above` this: each with its matches, its chance and its score."""
    rules = propose(sample, rng)
    found = matches(rules, sample)
    support, chance = found.sum(1), np.zeros(len(rules))
    alive = np.flatnonzero(support > threshold)
    for shuffle in shuffles:  # each can only lower a score, so most rules drop out early
        alive = alive[_score(support[alive], chance[alive]) > above]
        chance[alive] += matches(rules[alive], shuffle).sum(1) / len(shuffles)
    alive = alive[_score(support[alive], chance[alive]) > above]
    for side in (0, 1):
        taken = matches(rules[alive][..., [side, side]], sample).sum(1)
        alive = alive[taken >= np.maximum(RAREST_OPTION * support[alive], min(2, threshold))]
    return rules[alive], found[alive], chance[alive], _score(support[alive], chance[alive])


def propose(sequences: Sequences, rng: np.random.Generator) -> np.ndarray:
    """The different rules that pairs of sequences give, most often proposed first."""
    pieces = np.ceil(sequences.lengths / ALIGNED_LENGTH).astype(int)  # a long one gives several excerpts
    owners = rng.permutation(np.repeat(np.arange(len(pieces)), pieces))[:ALIGNED]
    lengths = np.minimum(sequences.lengths[owners], ALIGNED_LENGTH)
    fits = np.cumsum(lengths) <= ALIGNED_SOUNDS
    owners, lengths = owners[fits], lengths[fits]
    starts = sequences.bounds[owners] + rng.integers(sequences.lengths[owners] - lengths + 1)
    excerpts = sequences.excerpts(starts, lengths)
    # A gap before a substitution scores the same as one after it. Aligning backwards finds the other.
    backwards = excerpts._replace(codes=excerpts.codes[::-1], bounds=lengths.sum() - excerpts.bounds[::-1])
    _, early = align_all(excerpts)
    _, from_the_end = align_all(backwards)
    late = from_the_end[:, ::-1].copy()
    plain = [
        from_alignments(alignments, trim=trim, blur=False)
        for alignments in (early, late)
        for trim in (False, True)
    ]
    rules = np.concatenate([*plain, from_alignments(early, trim=True, blur=True)])
    untyped = sequences.names.index("") if "" in sequences.names else len(sequences.names)
    keys, sizes = _keys(rules, untyped)
    usable = np.flatnonzero(sizes)
    _, first, votes = np.unique(keys[usable], return_index=True, return_counts=True)
    first = usable[first]
    return rules[first[np.lexsort((first, sizes[first], -votes))[:MAX_PROPOSALS]]]


@njit(cache=True, nogil=True)
def _keys(rules: np.ndarray, untyped: int) -> tuple[np.ndarray, np.ndarray]:
    """A hash of each rule, which sorts far quicker than the rule, and its size: 0 if it is of no use.

    It takes a shared sound to make a rule, and two places to make an order. An untyped call holds its
    place in a sequence, but only a wildcard may stand for it.
    """
    keys, sizes = np.zeros(len(rules), np.int64), np.zeros(len(rules), np.int64)
    for r in range(len(rules)):
        size = places = shared = unnamed = 0
        while size < rules.shape[1] and rules[r, size, 0] != END:
            one, other = rules[r, size, 0], rules[r, size, 1]
            keys[r] = (keys[r] * _HASH_FACTOR + one - END) * _HASH_FACTOR + other - END
            places += one >= 0
            shared += one >= 0 and one == other
            unnamed += untyped in (one, other)
            size += 1
        sizes[r] = size if shared and places >= 2 and not unnamed else 0
    return keys, sizes


def _sample(sequences: Sequences, rng: np.random.Generator) -> Sequences:
    chosen = rng.permutation(np.flatnonzero(sequences.lengths >= 2))
    lengths = np.minimum(sequences.lengths[chosen], JUDGED_LENGTH)
    fits = np.cumsum(lengths) <= JUDGED_SOUNDS
    return sequences.excerpts(sequences.bounds[chosen[fits]], lengths[fits])


def _distinct(rules: np.ndarray, found: np.ndarray, score: np.ndarray, lift: np.ndarray) -> np.ndarray:
    """Pick rules by their score times their novelty, so that the spellings of one call do not fill the list.

    Variants of picked rules are dropped if those match nine in ten of their sequences anyway. A variant has
    no fixed sound of its own, or adds some without getting much further from chance.
    """
    kept: list[int] = []
    alive, support, unexplained = np.ones(len(rules), bool), found.sum(1), found.copy()
    fixed = (rules[..., 0] == rules[..., 1]) & (rules[..., 0] >= 0)
    chooses = (rules[..., 0] != rules[..., 1]).any(1)
    claimed: dict[int, np.ndarray] = {}  # for each sound, the sequences in which a picked rule uses it
    novelty = fixed.astype(float)
    while alive.any() and len(kept) < MAX_RULES:
        mean_novelty = novelty.sum(1) / fixed.sum(1)
        best = int(np.where(alive, score * (LEAST_NOVELTY + mean_novelty), -1).argmax())
        kept.append(best)
        for code in set(rules[best, fixed[best], 0]):
            claimed[code] = claimed.get(code, False) | found[best]
            places = fixed & (rules[..., 0] == code)
            users = np.nonzero(places)[0]
            novelty[places] = (found[users] & ~claimed[code]).sum(1) / support[users]
        within = (~fixed | np.isin(rules[..., 0], rules[best])).all(1)
        extends = np.all([(rules == code).any((1, 2)) for code in rules[best, fixed[best], 0]], axis=0)
        variant = alive & (within | (extends & (lift < CLEARLY_BETTER * lift[best])))
        left = unexplained[variant] & ~found[best]
        alive[variant] = left.sum(1) > UNEXPLAINED_SHARE * support[variant]
        # A choice can splice several better rules. A rule without one must not yield to its special cases.
        unexplained[variant & chooses] = left[chooses[variant]]
    return np.array(kept, int)
