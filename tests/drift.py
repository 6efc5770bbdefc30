"""How far a regenerated table may lie from the committed one.

Rounding differs between processors and library versions, and can tip a learned model. A changed method
moves more than that.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Tolerance:
    absolute: float = 0
    relative: float = 0
    outliers: int = 0  # cells that may differ by more, or be empty on one side


EXACT = Tolerance()
HEADLINE = Tolerance(0.02)
SCORE = Tolerance(0.05)
FEW_CLIPS = Tolerance(0.06, outliers=1)  # one clip of 18 is 0.056

# By "column", or by "table.column" for one table alone. A column that is not listed must be equal.
TOLERANCES = {
    **dict.fromkeys(
        ["f1", "ari", "ari_low", "ari_high", "true_boundaries_ari", "whole_f1", "line_f1"], HEADLINE
    ),
    **dict.fromkeys(["type_f1", "confidence_auc", "homogeneity", "count_ratio"], SCORE),
    **dict.fromkeys(["named", "named_if_found", "cross_validated", "wrong", "wrong_and_sure"], SCORE),
    "call_types_small.ari": SCORE,
    "call_types_ablation.ari": SCORE,
    # One whistle of a few dozen, and one false call in two minutes.
    **dict.fromkeys(["whistles_scores.whole_f1", "whistles_scores.count_ratio"], Tolerance(0.05)),
    "false_calls_a_minute": Tolerance(0.5),
    "types": Tolerance(1),
    "patterns": Tolerance(relative=0.15),
    # Contexts
    **dict.fromkeys(["chi_square_false_alarms", "permutation_false_alarms"], Tolerance(0.01)),
    **dict.fromkeys(["power", "coverage"], HEADLINE),
    **dict.fromkeys(["effect", "effect_low", "effect_high"], SCORE),
    **dict.fromkeys(["p_value", "p_adjusted", "chi_square_p_adjusted"], Tolerance(0.005)),
    "false_alarms": Tolerance(0.01),
    **dict.fromkeys(["power_1_khz", "power_3_khz"], Tolerance(0.03)),
    # The whistles' parameters follow the tracer.
    **dict.fromkeys(["agrees", "agrees_if_unusual", "true_mean", "found_mean"], Tolerance(0.02, 0.1)),
    **dict.fromkeys(["paired", "median_error_hz"], Tolerance(relative=0.1)),
    # A rule that is barely frequent enough may be found on one machine alone.
    **dict.fromkeys(["sequences", "shuffled", "rank"], Tolerance(2, outliers=1)),
    # The paper's test is erratic between the halves of one context, which are 8 of the 32 rows.
    "contexts_table1.p_value": Tolerance(0.005, outliers=8),
    "contexts_table1.p_bonferroni": Tolerance(0.005, outliers=8),
    "contexts_table1.colour": Tolerance(outliers=4),
    # Species
    **dict.fromkeys(["accuracy", "low", "high"], Tolerance(0.06)),
    **dict.fromkeys(["shuffled_frames", "unseen_frames"], Tolerance(0.03)),
    **dict.fromkeys(["unseen_clips", "median_confidence", "share_passing"], FEW_CLIPS),
    "species_confidence.clips": Tolerance(1),
    "shuffled_change": Tolerance(0.04),
    # Fifty studies a row, drawn from the learned patterns: another draw moves a share by about 0.1.
    **dict.fromkeys(["paper_pattern", "diagonal_blue"], Tolerance(0.3, outliers=1)),
    **dict.fromkeys(["diagonal_p", "others_green"], Tolerance(0.2)),
    "contexts_diagonal.variation": Tolerance(0.015),
}


def _moved(ours: pd.Series, stored: pd.Series, tolerance: Tolerance) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(ours) and pd.api.types.is_numeric_dtype(stored):
        return ~np.isclose(ours, stored, tolerance.relative, tolerance.absolute, equal_nan=True)
    return ~((ours == stored) | (ours.isna() & stored.isna())).to_numpy()


def drifts(table: str, ours: pd.DataFrame, stored: pd.DataFrame) -> list[str]:
    """A line for each column of the table that has moved by more than its tolerance."""
    if list(ours) != list(stored) or len(ours) != len(stored):
        return [f"{table} has other columns, or another number of rows"]
    lines = []
    for column in stored:
        tolerance = TOLERANCES.get(f"{table}.{column}", TOLERANCES.get(column, EXACT))
        moved = _moved(ours[column], stored[column], tolerance)
        if moved.sum() > tolerance.outliers:
            was, now = stored[column][moved].tolist(), ours[column][moved].tolist()
            lines.append(f"{table}.{column} was {was} and is {now}")
    return lines
