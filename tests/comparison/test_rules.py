from collections import Counter
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from Bio.Align import PairwiseAligner
from naive import comparison as naive

from dolphinlab.comparison.alignment import GAP, align_all
from dolphinlab.comparison.expressions import elements, from_alignments, from_texts, matches, to_text
from dolphinlab.comparison.rules import find_rules, learn_rules
from dolphinlab.comparison.sequences import from_lists, split_at_silences
from dolphinlab.datasets import simulate
from dolphinlab.datasets.designs import as_rule
from dolphinlab.errors import InputError

COLUMNS = ["file", "onset_s", "offset_s", "type"]


def words(rng, count, letters="abcd", shortest=1, longest=9):
    return ["".join(rng.choice(list(letters), rng.integers(shortest, longest + 1))) for _ in range(count)]


def test_alignments_are_optimal_and_spell_both_sequences():
    texts = words(np.random.default_rng(0), 70, shortest=0)  # more than one block of lanes
    sequences = from_lists(texts)
    aligner = PairwiseAligner(mode="global", match_score=2, mismatch_score=-1, gap_score=-1)
    for (a, b), score, columns in zip(combinations(texts, 2), *align_all(sequences), strict=True):
        assert score == naive.alignment_score(a, b)
        assert not (a and b) or score == aligner.score(a, b)
        columns = columns[columns[:, 0] >= GAP]
        assert ["".join(sequences.names[c] for c in side if c != GAP) for side in columns.T] == [a, b]
        assert np.where(columns[:, 0] == columns[:, 1], 2, -1).sum() == score


def test_too_much_to_align_is_refused():
    with pytest.raises(InputError, match="Take a sample"):
        align_all(from_lists(["abcdefgh"] * 5000))


@pytest.mark.parametrize(
    ("a", "b", "trim", "blur", "rule"),
    [
        ("abxyc", "abc", False, False, "a b .* c"),
        ("adefz", "awxyz", False, False, "a (d e f|w x y) z"),
        ("awxyz", "adefz", False, False, "a (d e f|w x y) z"),
        ("xxab", "ab", False, False, "a b"),
        ("xabu", "yabv", False, False, "(x|y) a b (u|v)"),
        ("xabu", "yabv", True, False, "a b"),
        ("axyb", "azb", False, False, "a .* (y|z) b"),
        ("axyb", "azb", True, True, "a .* b"),
    ],
)
def test_an_alignment_becomes_a_rule(a, b, trim, blur, rule):
    sequences = from_lists([a, b])
    assert to_text(from_alignments(align_all(sequences)[1], trim, blur)[0], sequences.names) == rule


@pytest.mark.parametrize(("trim", "blur"), [(False, False), (True, False), (True, True)])
def test_matching_agrees_with_python_and_finds_both_parents(trim, blur):
    texts = words(np.random.default_rng(1), 40)
    sequences = from_lists(texts)
    rules = from_alignments(align_all(sequences)[1], trim, blur)
    for (a, b), rule, found in zip(combinations(range(40), 2), rules, matches(rules, sequences)):
        text = to_text(rule, sequences.names)
        assert found[a] and found[b]
        assert list(found) == [naive.rule_matches(text, one) for one in texts]
        assert not text or to_text(from_texts([text], sequences.names)[0], sequences.names) == text


def test_many_wildcards_do_not_backtrack():
    # Python's own matcher would try about 10**80 placements before giving up on the first sequence.
    sequences = from_lists(["b" + "a" * 100_000, "a" * 100_000 + "b"])
    assert matches(from_texts(["a .* " * 20 + "b"], sequences.names), sequences).tolist() == [[False, True]]


def test_any_name_survives_in_a_rule():
    names = ["01", "NA", "up sweep", "a|b", "(x)", ".*", "back\\"]
    rules = learn_rules(from_lists([names] * 5), rng=np.random.default_rng(0))
    assert [options[0][0] for options in elements(rules["rule"][0])] == names


@pytest.mark.parametrize(
    "text", ["", ".*", "a (b", "(a|b c)", "(a|b|c)", "a | b", "(a|b) (c|d)", "(a b|a c)"]
)
def test_a_malformed_rule_is_named(text):
    with pytest.raises(InputError, match="not a rule"):
        elements(text)


def test_sequences_end_at_silences_and_files():
    rows = [("x", 9, 10, "c"), ("x", 0, 5, "a"), ("y", 10, 11, "a"), ("x", 1, 2, "b"), ("x", 5.5, 6, "b")]
    sequences, files = split_at_silences(pd.DataFrame(rows, columns=COLUMNS), 0.5)
    assert sequences.spelled() == [["a", "b", "b"], ["c"], ["a"]]
    assert list(files) == ["x", "x", "y"]


@pytest.mark.parametrize("seed", range(3))
def test_the_simulators_grammar_is_recovered(seed):
    rng = np.random.default_rng(seed)
    bouts = [simulate.bout(simulate.draw_scene(None, rng), rng) for _ in range(400)]
    rules = learn_rules(from_lists(bouts), rng=rng)
    best = rules.head(8).set_index("rule")
    for planted in simulate.GRAMMAR.values():
        rule = best.loc[as_rule(planted)]
        assert rule["sequences"] > 2 * rule["shuffled"]
    assert rules["rule"].is_unique


def test_hundreds_of_types_and_more_sequences_than_the_sample():
    rng = np.random.default_rng(0)
    lists = [[f"p{code}" for code in rng.integers(400, size=6)] for _ in range(5000)]
    for one in lists[::10]:
        one[1:4] = "p1", str(rng.choice(["p64", "p127"])), "p399"
    best = learn_rules(from_lists(lists), rng=rng).iloc[0]
    assert (best["rule"], best["sequences"]) == ("p1 (p127|p64) p399", 500)


def test_random_order_seldom_gives_a_rule_although_the_luckiest_look_good():
    rng = np.random.default_rng(0)
    studies = [from_lists(words(rng, 25, "abcde", 3, 6)) for _ in range(100)]
    assert sum(not learn_rules(one, rng=rng).empty for one in studies) <= 9
    assert all(len(learn_rules(one, rng=rng, rivals=0)) for one in studies[:10])


def test_an_untyped_call_holds_its_place_and_is_in_no_rule():
    lists = [["a", *[""] * (n % 3), "b", "c"] for n in range(60)]
    found = learn_rules(from_lists(lists), rng=np.random.default_rng(0)).set_index("rule")["sequences"]
    assert found["a .* b c"] == 60 and found.get("a b c", 20) == 20
    assert not any("  " in rule or rule != rule.strip() for rule in found.index)


@pytest.mark.parametrize("memory", [1, 2])
def test_a_shuffle_with_memory_draws_evenly_from_the_orders_that_keep_the_runs(memory):
    def runs(text):
        return text[:memory], Counter(text[at : at + memory + 1] for at in range(len(text) - memory))

    text = "abaabbab"
    possible = {other for other in map("".join, set(permutations(text))) if runs(other) == runs(text)}
    shuffled = (
        from_lists(["c", *[text] * 3000, "", "cb"]).shuffled(np.random.default_rng(0), memory).spelled()
    )
    drawn = Counter(map("".join, shuffled[1:-2]))
    assert set(drawn) == possible and len(possible) > 1 and [shuffled[0], shuffled[-1]] == [["c"], ["c", "b"]]
    assert list(drawn.values()) == pytest.approx([3000 / len(possible)] * len(possible), rel=0.25)


def test_counts_are_exact_above_the_threshold_and_repeatable():
    texts = [text + "xyz" * (len(text) > 4) for text in words(np.random.default_rng(2), 100)]
    rules, again = (learn_rules(from_lists(texts), rng=np.random.default_rng(5), threshold=6) for _ in "12")
    pd.testing.assert_frame_equal(rules, again)
    assert list(rules["sequences"]) == [sum(naive.rule_matches(r, t) for t in texts) for r in rules["rule"]]
    assert rules["sequences"].min() > 6


@pytest.mark.parametrize("count", [0, 1, 2, 40])
def test_too_little_input_or_a_rule_that_matches_anything_gives_no_rules(count):
    rows = [(f"{number // 2}.wav", number % 2, number % 2 + 1, "p01") for number in range(count)]
    rules = find_rules(pd.DataFrame(rows, columns=COLUMNS), gap_s=1, rng=np.random.default_rng(0))
    assert rules.empty
    assert list(rules) == ["rule", "sequences", "shuffled", "score", "gap_s"]


@pytest.mark.parametrize("seed", range(5))
def test_a_general_rule_outlives_its_special_cases(seed):
    rng = np.random.default_rng(seed)
    rules = learn_rules(from_lists(f"s{filler}e" for filler in words(rng, 60, longest=3)), rng=rng)
    assert rules.set_index("rule").loc["s .* e", "sequences"] == 60
