"""Which rows of a metadata or CLIPS table are not independent: by `group`, individual or encounter."""

import logging
import re

import pandas as pd

from dolphinlab.comparison.ties import tied_together

_TIES = re.compile(r"(individual|encounter|animal|subject|group)_?(id|name|code|no|nr|number)?")
_MIGHT_TIE = re.compile(r"(session|pod)_?(id)?")  # as often a count within one animal, or a whole population
log = logging.getLogger("dolphinlab")


def _splits(groups: pd.Series, values: pd.Series) -> bool:
    """Whether rows with one value lie in several groups. A row without a group is a group of its own."""
    own = groups.where(groups != "", groups.index.astype(str))
    return bool((own.groupby(values).nunique().drop("", errors="ignore") > 1).any())


def read_groups(table: pd.DataFrame, same_sound: pd.Series) -> pd.Series:
    """Each row's group, or a blank. Rows with one value of `same_sound` describe the same audio.

    A column `group` is the user's own decision. Without it, rows that share an individual, an encounter,
    an animal or a subject form one group.
    """
    filled = [name for name in table if (table[name] != "").any()]
    ties = [name for name in filled if _TIES.fullmatch(name) and name != "group"]
    telling = [name for name in ties if table[name].nunique() > 1]
    if "group" in filled:
        if split := [name for name in telling if _splits(table["group"], table[name])]:
            log.warning(
                f"The column 'group' decides what is independent, though some groups share their "
                f"{split[0]!r}. If that ties them together, remove 'group' or make its groups larger."
            )
        return table["group"]
    for name in ties:
        if name not in telling and len(table) > 1:
            log.warning(f"All rows have the same {name!r}, so the result holds for that one alone.")
    if not telling:
        if likely := [name for name in filled if _MIGHT_TIE.fullmatch(name)]:
            log.warning(
                f"Recordings count as independent. If {likely[0]!r} links some, rename that column 'group'."
            )
        return pd.Series("", table.index, str)
    log.warning(
        f"Recordings that share their {' or '.join(map(repr, telling))} count as one group. "
        "To group them otherwise, add a column 'group'."
    )
    coarsest, *others = sorted(telling, key=lambda name: table[name].nunique())
    names = table[coarsest]
    for name in others:  # individual 1 is not encounter 1, so a stand-in says where it is from
        names = names.mask((names == "") & (table[name] != ""), f"{name} " + table[name])
    return tied_together(names, [same_sound, *(table[name] for name in telling)])
