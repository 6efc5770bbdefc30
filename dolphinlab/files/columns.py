"""Which column of a user's table holds what."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import pandas as pd

from dolphinlab.files.tables import numbers, read_table

Table: TypeAlias = str | os.PathLike[str] | pd.DataFrame
Columns: TypeAlias = Mapping[str, str] | None


@contextmanager
def choosing(columns: Columns) -> Iterator[Columns]:
    yield columns


def read_columns(
    source: Table, required: Sequence[str], optional: Sequence[str] = (), columns: Columns = None
) -> pd.DataFrame:
    assert not isinstance(source, pd.DataFrame)
    table = read_table(source, required)
    measures = [name for name in (*required, *optional) if name in table and name.endswith(("_s", "_hz"))]
    return table.assign(**{name: numbers(table, name, source) for name in measures})
