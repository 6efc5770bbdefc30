# ---
# jupyter:
#   jupytext:
#     cell_metadata_filter: tags,-all
#     notebook_metadata_filter: kernelspec,-jupytext.text_representation.jupytext_version
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 7. Rules: does the order of sounds matter?
#
# Align sequences of sounds two at a time, turn what they share into regular expressions, and keep those
# that many other sequences obey.

# %% tags=["parameters"]
data = "simulated"  # or "public"
seed = 0

# %%
import re
import time
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd

from dolphinlab import Settings, Study
from dolphinlab.comparison.alignment import MATCH, MISMATCH, SKIP, align_all
from dolphinlab.comparison.expressions import from_alignments, from_texts, matches, to_text
from dolphinlab.comparison.rules import learn_rules, propose
from dolphinlab.comparison.sequences import from_lists, split_at_silences
from dolphinlab.datasets import simulate, wants_public
from dolphinlab.datasets.public import SetUnavailable, public_set
from dolphinlab.datasets.simulated_study import study_folder
from dolphinlab.files.annotations import read_annotations
from dolphinlab.views.exercises import check
from dolphinlab.views.rule_plots import draw_alignment, draw_rules
from dolphinlab.views.style import COLOURS, figure
from dolphinlab.views.widgets import explore, say

rng = np.random.default_rng(seed)

# %% [markdown]
# ## From sounds to sequences
#
# The earlier lessons turned audio into a list of labelled sounds. A list of words is not yet a language:
# we also want to know whether some sounds come in a fixed order, whether one can stand in for another, and
# whether a phrase can be interrupted and then resume.
#
# `discover` asks this of its calls and of its patterns. The simulated dolphins follow a planted grammar
# part of the time, and we use their true labels, so that a strange result is the fault of this step. The
# public data is the song of a zebra finch, whose syllables `discover` has to find and name first.

# %%
sounds, gap_s, source = read_annotations(study_folder(seed) / "truth.csv"), 0.7, "simulated calls"
if wants_public(data):
    try:
        song = Study.discover(public_set("zebra-r402"), Settings(preset="songbird", seed=seed))
        sounds = song.calls.query("type != '' and snr_db > 25")  # the noises of the cage are fainter
        gap_s, source = 0.25, "syllables of a real finch"
    except SetUnavailable as error:
        say(f"{error} Using simulated calls instead.")
say(f"{len(sounds)} {source}, of {sounds['type'].nunique()} types.")

# %% [markdown]
# A *sequence* is a run of sounds that ends at a silence. How long must a silence be? Look at the pauses
# before choosing: animals that call in bouts leave short pauses inside a bout and long ones between bouts,
# and the threshold belongs in the valley between the two.

# %%
pauses_s = (sounds.groupby("file")["onset_s"].shift(-1) - sounds["offset_s"]).dropna()
picture, axes = figure(height=2.4)
axes.hist(pauses_s, np.geomspace(0.003, 5, 45))
axes.axvline(gap_s, color=COLOURS[3])
axes.set(xscale="log", xlabel="pause (s)", ylabel="count", title=f"A silence of {gap_s} s ends a sequence")
picture

# %%
sequences, _ = split_at_silences(sounds, gap_s)
spelled = sequences.spelled()
say(f"{len(spelled)} sequences. The first six:\n" + "\n".join(" ".join(one) for one in spelled[:6]))

# %% [markdown]
# ## The obvious approach: count neighbours
#
# The simplest summary of order is a count of which sound follows which. Try it on a toy language in which
# `s` is *always* answered by `e`, after one to three other sounds.

# %%
toy = ["s" + "".join(rng.choice(list("abcd"), rng.integers(1, 4))) + "e" for _ in range(60)]
neighbours = Counter(pair for word in toy for pair in pairwise(word))
assert neighbours["s", "e"] == 0
say(
    f"Words such as {', '.join(toy[:4])}. The commonest word occurs {max(Counter(toy).values())} times in 60."
)

# %% [markdown]
# The one law of this language is the one pair that never occurs. Counting whole words fails too, since
# the fillers scatter one phrase over dozens of spellings. We need a way to slide two sequences along each
# other, stretching either where necessary, until what they share lines up.
#
# ## Alignment
#
# An *alignment* writes one sequence above the other, with gaps allowed in both. Each column is a
# **match** (two equal sounds, worth +2), a **substitution** (two different sounds, −1) or a **gap** (a
# sound with no partner, −1). The best alignment has the highest total.
#
# There are exponentially many alignments, but each ends in one of only three ways. So, if $F_{i,j}$ is
# the best total for the first $i$ sounds of $x$ and the first $j$ sounds of $y$,
#
# $$F_{i,j} = \max\left(F_{i-1,j-1} + s(x_i, y_j),\; F_{i-1,j} - 1,\; F_{i,j-1} - 1\right)$$
#
# where $s$ is +2 for equal sounds and −1 otherwise. Against an empty sequence every sound is a gap, so
# $F_{i,0} = -i$ and $F_{0,j} = -j$. This is the Needleman–Wunsch algorithm. It is a close cousin of dynamic
# time warping, but a skipped sound pays a fixed fee, where a warped frame is used twice.
#
# By hand: `abc` against `ac` matches `a`, skips `b` and matches `c`, for 2 − 1 + 2 = 3.


# %%
def score_table(x, y):
    table = SKIP * np.add.outer(np.arange(len(x) + 1), np.arange(len(y) + 1))  # right along the edges
    for i, j in np.ndindex(len(x), len(y)):
        paired = table[i, j] + (MATCH if x[i] == y[j] else MISMATCH)
        table[i + 1, j + 1] = max(paired, table[i, j + 1] + SKIP, table[i + 1, j] + SKIP)
    return table


assert score_table("abc", "ac")[-1, -1] == 3
pd.DataFrame(score_table("abc", "ac"), index=list("-abc"), columns=list("-ac"))

# %% [markdown]
# The score is in the last cell. To get the alignment, walk back from there, always to the neighbour that
# gave the maximum. A diagonal step pairs two sounds, and a straight step is a gap.
#
# ## From an alignment to a rule
#
# An alignment can be read as a guess about grammar:
#
# | In the alignment | The guess | In the rule |
# |---|---|---|
# | a match | this sound is required | the sound itself |
# | a run of substitutions | either run will do | a choice, such as `(b c\|x y)` |
# | a run of gaps | anything may come here, or nothing | the wildcard `.*` |
#
# A rule may start anywhere in a sequence, so a wildcard at either end says nothing and is dropped.
#
# **Predict** the rule for `sabcde` and `sxbe`. Then type other words. What happens when they share no
# letter? Where does the gap go in `axyb` and `azb`, and could it have gone elsewhere for the same score?


# %%
def draw_pair(first="sabcde", second="sxbe"):
    pair = from_lists([first[:14], second[:14]])
    (score,), alignments = align_all(pair)
    assert score == score_table(first[:14], second[:14])[-1, -1]
    picture, axes = figure(height=1.6)
    draw_alignment(axes, alignments[0], pair.names)
    rule = from_alignments(alignments, trim=False, blur=False)[0]
    axes.set_title(f"score {score};  rule:  {to_text(rule, pair.names)}")
    return picture


explore(draw_pair, first="sabcde", second="sxbe")

# %% [markdown]
# <details><summary>Answer</summary>
#
# The rule is `s (a|x) b .* e`. Words that share no letter give only a choice. In the last pair, `z` can
# face either `x` or `y` for the same score, and the gap takes the other.
#
# </details>
#
# Equally good alignments are common, so the package aligns each pair both forwards and backwards. It also
# proposes each rule with its loose ends trimmed, and with the uncertain stretches blurred into wildcards.
#
# ## Matching without getting lost
#
# One pair is only an anecdote. A rule earns its place by matching *other* sequences, so we shall match
# many rules against many sequences. Python's `re` module could do it, but when it fails it goes back and
# tries every other way to stretch every wildcard.
#
# Our rules allow a shortcut. Both options of a choice have the same length, so the block between two
# wildcards has a fixed length. Taking the earliest place for each block leaves the most room for the rest,
# and no decision ever has to be revisited. Compare the two on a sequence that almost matches.


# %%
def cpu_ms(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return 1000 * (time.process_time() - start)


rule = from_texts(["a .* a .* a .* a .* b"], ["a", "b"])
assert matches(rule, from_lists(["aaaab", "baaaa"])).tolist() == [[True, False]]
lengths = [12, 25, 50, 100]
pd.DataFrame(
    {
        "re (ms)": [cpu_ms(re.search, "a.*a.*a.*a.*b", "b" + "a" * n) for n in lengths],
        "ours (ms)": [cpu_ms(matches, rule, from_lists(["b" + "a" * n])) for n in lengths],
    },
    index=pd.Index(lengths, name="sounds"),
).round(1)

# %% [markdown]
# With four wildcards and a free start, doubling a long sequence costs `re` about $2^5$ times as much. Our
# time merely doubles, and is still too short to measure.
#
# ## Frequent is not the same as meaningful
#
# The paper keeps each rule that matches more sequences than a threshold. But a rule made of common sounds
# and a wildcard matches often in any order at all. To see how often, **shuffle** each sequence: it keeps
# its length and its sounds, and loses only their order. Each dot below is one proposed rule. The
# finch is so orderly that nearly all of its dots lie far above the line.

# %%
proposed = propose(sequences, rng)
real = matches(proposed, sequences).sum(1)
shuffled = np.mean([matches(proposed, sequences.shuffled(rng)).sum(1) for _ in range(10)], axis=0)
picture, axes = figure(width=6, height=3.6)
axes.scatter(shuffled, real, s=10, alpha=0.4)
axes.axline((0, 0), slope=1, color="grey")
axes.set(xlabel="sequences matched after shuffling", ylabel="sequences matched")
axes.set_title(f"{len(proposed)} proposed rules; on the line, order plays no part")
picture

# %% [markdown]
# The paper's threshold is a horizontal line across this plot. What we want is height above the grey one,
# so `learn_rules` applies the threshold and then ranks the survivors by
#
# $$\text{score} = 2\left(\sqrt{\text{real} + 1} - \sqrt{\text{shuffled} + 1}\right)$$
#
# Twice the root of a count varies by about one, whatever its size, so rare and common rules compete fairly.
# With 24 real matches and 3 shuffled ones, the score is 2 × (5 − 2) = 6. Going down the ranking, each rule
# that only restates better ones is dropped, and one that overlaps with them moves down.
#
# The best of a thousand proposals scores well by luck alone. So the whole search is repeated on 19 shuffled
# copies, and a rule must beat the best rule of every copy. If order plays no part, the real data are just one
# of 20 alike, and win one time in 20.

# %%
rules = learn_rules(sequences, rng=rng)
if source == "simulated calls":
    say("The planted grammar, where * is a gap:\n" + "\n".join(simulate.GRAMMAR.values()))
draw_rules(rules)

# %% [markdown]
# Read each row from left to right. For the dolphins, compare the rows with the planted grammar; any others
# are fragments or hybrids of it. The finch sings one motif over and over, so its rules are pieces of that
# motif.
#
# ## How much data does a rule need?
#
# Now plant `s (a|b) .* e` in a share of otherwise random sequences. **Predict** before you slide: is the
# rule easier to find among few types of sound, or among many? And what will the top rules look like when
# the planted share is zero?


# %%
def draw_planted(count=150, share=0.2, types=12, against_luck=True):
    rng = np.random.default_rng(seed)
    names = ["s", "a", "b", "e", *(f"x{number}" for number in range(types - 4))]

    def noise(low, high):
        return list(rng.choice(names, rng.integers(low, high + 1)))

    cores = [
        ["s", rng.choice(["a", "b"]), *noise(0, 2), "e"] if rng.random() < share else noise(2, 5)
        for _ in range(count)
    ]
    planted = from_lists(noise(0, 1) + core + noise(0, 1) for core in cores)
    return draw_rules(learn_rules(planted, rng=rng, rivals=19 * against_luck), top=4)


explore(draw_planted, count=(20, 500, 10), share=(0.0, 0.6, 0.05), types=(4, 40), against_luck=True)

# %% [markdown]
# <details><summary>Answer</summary>
#
# Many types help, because a chance match becomes rare. With nothing planted there is usually no rule.
# Untick *against luck*, and rules appear all the same, with more real matches than shuffled ones: they are
# the luckiest of the proposals.
#
# </details>
#
# ## Exercises
#
# **1.** Write `align`, which walks back through `score_table(x, y)` and returns the two rows of the
# alignment, with `-` for a gap.


# %% tags=["exercise"]
def align(x, y):
    return ...


check([align("abc", "ac"), align("bc", "abcd")], [("abc", "a-c"), ("-bc-", "abcd")], hint="Mind the edges.")

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def align(x, y):
#     table = score_table(x, y)
#     if not (x and y):
#         return x or "-" * len(y), y or "-" * len(x)
#     if table[-1, -1] == table[-2, -1] + SKIP:
#         (top, bottom), last = align(x[:-1], y), (x[-1], "-")
#     elif table[-1, -1] == table[-1, -2] + SKIP:
#         (top, bottom), last = align(x, y[:-1]), ("-", y[-1])
#     else:
#         (top, bottom), last = align(x[:-1], y[:-1]), (x[-1], y[-1])
#     return top + last[0], bottom + last[1]
# ```
#
# The order of the three tests decides the ties.
#
# </details>
#
# **2.** Write `obeys`, the matcher that never goes back. `blocks` are the parts of a rule between its
# wildcards. `word.find(block, start)` gives the earliest place, or −1.


# %% tags=["exercise"]
def obeys(word, blocks):
    return ...


cases = [("xsabe", ["s", "e"]), ("es", ["s", "e"]), ("aba", ["ab", "ba"]), ("abba", ["ab", "ba"])]
check([obeys(*case) for case in cases], [True, False, False, True], hint="Blocks may not overlap.")

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def obeys(word, blocks):
#     start = 0
#     for block in blocks:
#         place = word.find(block, start)
#         if place < 0:
#             return False
#         start = place + len(block)
#     return True
# ```
#
# Each letter is passed once, however many wildcards there are.
#
# </details>
#
# **3.** Does alignment find the law of the toy language, which counting neighbours missed? Use `from_lists`
# and `learn_rules`, and set `law` to the rule that matches the most words.

# %% tags=["exercise"]
law = ...

check(law, "s .* e", hint='The table has the columns "rule" and "sequences".')

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# found = learn_rules(from_lists(toy), rng=rng)
# law = found.loc[found["sequences"].idxmax(), "rule"]
# ```
#
# It matches all 60 words.
#
# </details>
#
# ## Departures from the paper
#
# - The paper gives no alignment scores and no threshold. We use +2, −1 and −1, and more than two sequences.
# - Its text makes a gap a wildcard, while the caption of its figure 4 reads `*` as a repeat. We follow the
#   text, and write `.*`.
# - It aligns all pairs of sequences, which grows with the square of the data. We align all pairs of a
#   sample of short excerpts, and then count the kept rules in every sequence.
# - The variants of each alignment, the shuffling, the test against luck and the pruning are ours.
#
# A rule says that sounds come in an order. It does not say that the order means anything to the animal.
# [The next lesson](08_testing.ipynb) asks whether sounds and rules change with behaviour.
