import numpy as np
import pytest
from naive import recognition as naive
from sklearn.base import BaseEstimator
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from dolphinlab.datasets.animals import animal_set
from dolphinlab.recognition import pooler
from dolphinlab.recognition.brainstem import Brainstem
from dolphinlab.recognition.frontends import GammatoneMeans, cut_frames
from dolphinlab.recognition.pooler import SpatialPooler
from dolphinlab.recognition.replication import frame_features, frame_scores, nearest_frames, shuffled_folds


@pytest.fixture(scope="module")
def insects():
    return frame_features(animal_set("insects"), GammatoneMeans(44_100, 100), 1024)


@pytest.mark.parametrize("seed", range(5))
def test_a_pass_and_the_code_match_the_naive_pooler(seed):
    rng = np.random.default_rng(seed)
    frames = rng.integers(0, 1000, (30, rng.integers(5, 40))).astype(np.float32)  # sums are exact
    start = SpatialPooler(active=0.2, max_iterations=0, random_state=seed).fit(frames)
    boosts = 2 ** rng.integers(0, 2, len(start.boosts_)).astype(np.float32)
    wiring = start.potential_, boosts, start.rivals_, start.places_
    slow, slow_wins = naive.pooler_pass(frames, start.permanences_, *wiring, step=7)
    nudges = np.where(frames > frames.mean(axis=1, keepdims=True), 7, -7).astype(np.int16)
    assert (pooler._learn(frames, nudges, start.permanences_, *wiring) == slow_wins).all()
    assert (start.permanences_ == slow).all()
    for frame, code in zip(frames, start.transform(frames)):
        overlaps = (slow >= 50) @ frame
        won = naive.winners(overlaps, start.rivals_, start.places_)
        assert np.flatnonzero(code).tolist() == won
        assert (code[won] == overlaps[won]).all()


def test_learning_stops_at_convergence():
    frames = np.random.default_rng(0).random((40, 9))
    changes = SpatialPooler(active=0.5).fit(frames).changes_
    assert changes[-1] == 0 and 0 not in changes[:-1] and len(changes) < 500


def test_the_quietest_pass_is_kept(insects):
    changes = SpatialPooler(max_iterations=80).fit(insects[0]).changes_
    stop = next(at for at in range(1, 80) if changes[at] > min(changes[:at])) + 1
    stopped = SpatialPooler(max_iterations=stop).fit(insects[0])
    best = SpatialPooler(max_iterations=int(np.argmin(changes[:stop])) + 1).fit(insects[0])
    assert len(best.changes_) < len(stopped.changes_) == stop
    assert (stopped.permanences_ == best.permanences_).all()


def test_boosting_wakes_idle_columns_and_the_code_is_sparse(insects, monkeypatch):
    boosted = SpatialPooler(max_iterations=40).fit_transform(insects[0]) > 0
    monkeypatch.setattr(pooler, "IDLE_SHARE", 0)
    plain = SpatialPooler(max_iterations=40).fit_transform(insects[0]) > 0
    assert boosted.shape[1] == 100 and 0.05 < boosted.mean() < 0.15
    assert (~boosted.any(axis=0)).sum() < (~plain.any(axis=0)).sum() / 2


def test_silence_gives_an_empty_code():
    assert not SpatialPooler().fit_transform(np.zeros((5, 36))).any()


def test_the_brainstem_by_hand():
    bands = np.array([[1, 27], [8, 8], [27, 1]])
    code = Brainstem(adaptation=0).fit_transform(bands)
    np.testing.assert_allclose(code, [[0, 1, 1, 0], [0, 0, 0, 0], [1, 0, 0, 1]], atol=1e-6)
    adapted = Brainstem(adaptation=1, sparse=False).fit(bands)
    np.testing.assert_allclose(adapted.transform(1000 * bands), [[0.5, 1.5], [1, 1], [1.5, 0.5]], rtol=1e-5)


def test_a_stage_never_sees_the_fold_that_it_is_tested_on():
    seen = []

    class Spy(BaseEstimator):
        def fit(self, X):
            seen.append(set(X[:, 0]))
            return self

        def transform(self, X):
            return X

    features, folds = np.arange(30.0)[:, None], shuffled_folds(30)
    nearest = nearest_frames(features, folds, Spy())
    assert seen == [set(features[folds != fold, 0]) for fold in range(10)]
    assert (folds[nearest] != folds[nearest.index]).all()


def test_shuffling_flatters_the_pooler_hurts_and_the_brainstem_mends(insects):
    quick = {"side": 10, "max_iterations": 10, "max_frames": 100}
    mended = make_pipeline(Brainstem(), SpatialPooler(active=0.5, reach=0.1, **quick))
    raw, pooled, mended = (
        frame_scores(*insects, stage, ["species"]).iloc[0] for stage in (None, SpatialPooler(**quick), mended)
    )
    assert raw.shuffled_frames > 0.95 and raw.unseen_frames < 0.7
    assert pooled.shuffled_frames < raw.shuffled_frames - 0.05
    assert mended.shuffled_frames > raw.shuffled_frames - 0.03


def test_the_whole_chain_works_as_a_pipeline():
    clips = animal_set("frogs")
    frames = np.vstack([cut_frames(samples, 5120) for samples in clips["samples"]])
    labels = clips["species"].to_numpy().repeat(len(frames) // len(clips))
    chain = make_pipeline(GammatoneMeans(22_050), SpatialPooler(max_iterations=10), KNeighborsClassifier(1))
    assert cross_val_score(chain, frames, labels, cv=KFold(3, shuffle=True, random_state=0)).mean() > 0.6
