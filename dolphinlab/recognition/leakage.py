"""Guards against a score that comes from recognising the recording, not the animal (lesson 11)."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator

from dolphinlab.comparison.ties import tied_together
from dolphinlab.errors import InputError
from dolphinlab.recognition.frontends import TOP_SHARE
from dolphinlab.wording import listed

log = logging.getLogger("dolphinlab")

FOLDS = 5
RATES_HZ = range(2_000, 2_000_001)  # at which a model can listen
STRAY_SHARE = 0.05  # of a class: so few slow clips do not cost all the others their high frequencies


def shared_rate_hz(rates_hz: Sequence[float], labels: ArrayLike | None = None) -> int:
    """The highest sample rate that every class reaches. Above it, empty bands would give a class away.

    Without labels, any clip might be a class of its own.
    """
    rates = pd.Series(list(rates_hz), dtype=float)
    if rates.empty:
        return RATES_HZ[0]
    classes = np.arange(len(rates)) if labels is None else np.asarray(labels)
    reached_hz = rates.groupby(classes).quantile(STRAY_SHARE, interpolation="lower")
    rate_hz = int(np.clip(reached_hz.min(), RATES_HZ[0], RATES_HZ[-1]))
    if rate_hz < int(rates.max()):
        slow = pd.unique(classes[rates < rate_hz + 1]).tolist()
        which = "some clips" if labels is None else f"clips of {listed(map(repr, slow))}"
        log.warning(
            f"The sample rates run up to {rates.max():.0f} Hz, but {which} have only {rate_hz} Hz. So that "
            f"the rate cannot give a class away, no sound above {TOP_SHARE * rate_hz:.0f} Hz is used."
        )
    return rate_hz


def _fingerprint(clip: Any) -> str:
    numbers = clip[0] if isinstance(clip, tuple) else clip
    return hashlib.sha256(np.ascontiguousarray(numbers, float).tobytes()).hexdigest()


def join_copies(X: Any, groups: ArrayLike | None) -> np.ndarray:
    """Each clip's group as text, after joining the groups that hold copies of one sound."""
    if groups is None:
        raise InputError(
            "Give `groups`: each clip's recording, individual or site. Clips that share one must not be on "
            "both sides of a test. If all are independent, give groups=range(len(y))."
        )
    given = pd.Series(np.asarray(groups, object))
    sounds = pd.Series([_fingerprint(clip) for clip in (X.to_numpy() if hasattr(X, "to_numpy") else X)])
    if len(given) != len(sounds):
        raise InputError(f"There are {len(sounds)} clips, but `groups` has {len(given)} entries.")
    if (blank := given.isna() | (given == "")).any():
        raise InputError(f"`groups` is empty for the clips {listed(given.index[blank])}.")
    names = given.astype(str)
    return tied_together(names, [names, sounds]).to_numpy()


def warn_of_lone_groups(labels: ArrayLike, groups: ArrayLike) -> None:
    counts = pd.Series(np.asarray(groups)).groupby(np.asarray(labels)).nunique()
    if len(lone := counts.index[counts == 1]):
        log.warning(
            f"Only one recording or group of {listed(map(repr, lone))}. Such a class is learned, "
            "but poorly, and an evaluation has nothing to learn it from when that recording is tested."
        )


def group_folds(clips: pd.DataFrame, seed: int = 0, folds: int = FOLDS) -> pd.Series:
    """Deal the `group`s out like cards, one `label` after another, so that each label is spread widely."""
    if clips["group"].nunique() < 2:
        raise InputError("All clips are in one group, so none can be tested unseen. Add another group.")
    shuffled = clips.iloc[np.random.default_rng(seed).permutation(len(clips))]
    order = shuffled.drop_duplicates("group").sort_values("label", kind="stable")["group"]
    return clips["group"].map({group: turn % folds + 1 for turn, group in enumerate(order)})


def safe_folds(clips: pd.DataFrame, seed: int = 0) -> pd.Series:
    """The clips' own `fold`s where they keep each `group` whole, and otherwise new ones."""
    given = clips["fold"].notna() & (clips["fold"] != "")
    if given.any() and clips["group"].nunique() > 1:
        spread = clips.groupby("group")["fold"].nunique()
        if not given.all():
            fault = f"is empty in rows {listed(clips.index[~given])}"
        elif (spread > 1).any():
            fault = f"splits the groups, or the copies of one sound, in {listed(spread.index[spread > 1])}"
        elif clips["fold"].nunique() < 2:
            fault = "holds only one fold"
        else:
            return clips["fold"]
        log.warning(f"The fold column {fault}. New folds that keep every group whole are used instead.")
    return group_folds(clips, seed)


@dataclass(eq=False, repr=False)
class WholeGroups(BaseCrossValidator):
    """Folds for scikit-learn's `cv=` that split no group, and never part the copies of one sound.

    It refuses to work without `groups`. The folds are those that `classify evaluate` deals.

    n_splits: the number of folds. With fewer groups, each group is a fold.
    random_state: shuffles the groups before they are dealt.

    >>> clips = [[1, 2], [3, 4], [3, 4], [5, 6]]  # the second and third are copies
    >>> folds = WholeGroups().split(clips, ["frog"] * 4, groups=["pond", "pond", "marsh", "river"])
    >>> sorted(tested.tolist() for _, tested in folds)
    [[0, 1, 2], [3]]
    """

    n_splits: int = FOLDS
    random_state: int = 0

    __metadata_request__split = {"groups": True}  # noqa: RUF012 (scikit-learn's way to ask for them)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each fold, the positions of the clips to learn from and of those to test."""
        if self.n_splits < 2:
            raise InputError(f"n_splits must be 2 or more, not {self.n_splits}.")
        clips = pd.DataFrame({"group": join_copies(X, groups), "label": "" if y is None else np.asarray(y)})
        folds = group_folds(clips, self.random_state, self.n_splits).to_numpy()
        for fold in np.unique(folds):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits if X is None else len(list(self.split(X, y, groups)))
