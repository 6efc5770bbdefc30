"""k-means that gives the same result on any number of cores."""

import warnings

import numpy as np
from threadpoolctl import threadpool_limits


def kmeans(points: np.ndarray, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """At most `size` centres, and each point's centre."""
    from sklearn.cluster import KMeans  # slow to import, and `annotate` never learns

    model = KMeans(min(size, len(points)), n_init=1, max_iter=30, random_state=int(rng.integers(2**31)))
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Number of distinct clusters")
        model.fit(points)
    return model.cluster_centers_.astype(np.float32), model.labels_
