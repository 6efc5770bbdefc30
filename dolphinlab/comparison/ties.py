"""Which rows are not independent, since a shared value links them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def tied_together(names: pd.Series, ties: Sequence[pd.Series]) -> pd.Series:
    """One name for all rows that share a value in any of `ties`, directly or by way of other rows.

    It is the first of their `names`. A blank ties nothing.
    """
    rows = np.arange(len(names))
    partners = []
    for values in (tie.to_numpy() for tie in ties):
        first_alike = pd.Series(rows).groupby(values).transform("first")
        partners.append(np.where(values == "", rows, first_alike))
    links = np.tile(rows, len(ties)), np.concatenate(partners)
    _, cluster = connected_components(coo_array((np.ones(len(links[0])), links), (len(rows), len(rows))))
    return names.where(names != "").groupby(cluster).transform("first").fillna("").astype(str)
