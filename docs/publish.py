"""Copy regenerated tables into data/results, and from there into the docs: python docs/publish.py results

A page asks for a table with `<!-- FOLDER/TABLE: COLUMN COLUMN ... | QUERY -->` and `<!-- end -->`.
Without columns it gets all, and without a query every row. The query `pivot` spreads the third
column over the first two.
"""

import re
import shutil
import sys
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "data" / "results"
PAGES = (ROOT / "README.md", ROOT / "docs" / "results.md")
_BLOCK = re.compile(r"(<!-- (\w+/\w+):([^|\n]*?)(?:\|(.*?))? -->\n).*?(<!-- end -->)", re.DOTALL)


def _cell(value: object) -> str:
    if pd.isna(value):
        return ""
    return f"{float(f'{value:.3g}'):g}" if isinstance(value, float) else str(value).replace("|", r"\|")


def _table(block: re.Match[str]) -> str:
    opening, name, columns, query, closing = block.groups()
    table = pd.read_csv(RESULTS / f"{name}.csv")
    if query == " pivot":
        index, across, values = columns.split()
        table = table.pivot_table(values, index, across, sort=False).reset_index()
    else:
        table = (table.query(query) if query else table)[columns.split() or table.columns]
    header = [str(column).replace("_", " ") for column in table]
    rows = [header, ["---"] * len(header), *(map(_cell, row) for row in table.itertuples(index=False))]
    return opening + "".join(f"| {' | '.join(row)} |\n" for row in rows) + closing


def filled(page: Path) -> str:
    return _BLOCK.sub(_table, page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    for run in ("simulated", "public", "benchmark"):
        if (tables := Path(sys.argv[1]) / run / "tables").is_dir():
            shutil.rmtree(RESULTS / run, ignore_errors=True)
            shutil.copytree(tables, RESULTS / run)
    for page in PAGES:
        page.write_text(filled(page), encoding="utf-8")
