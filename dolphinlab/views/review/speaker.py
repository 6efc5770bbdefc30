"""What the panel plays."""

import numpy as np

from dolphinlab.errors import InputError
from dolphinlab.views.gallery import had_sound
from dolphinlab.views.players import play_contour
from dolphinlab.views.review.mender import Mender
from dolphinlab.views.widgets import LONGEST_CLIP_S, player, slowdown

_MARGIN_FRAMES = 20


def sound(mender: Mender, *, whole: bool, slower: int) -> dict:
    """A player for the call shown, or for the `whole` view, and the times between which it plays."""
    result, window, scales = mender.result, mender.desk.window, mender.scales
    call = None if whole else mender.desk.call
    if not had_sound(result, window.file):
        if call is None or len(points := mender.contour(call.id)) < 2:
            raise InputError("This study has no audio. Only a single contour can be played, as a tone.")
        return {"player": play_contour(*points.T), "times_s": [call.onset_s, call.offset_s]}
    start_s, stop_s, high_hz = window.start_s, window.stop_s, 0.9 * scales.high_hz
    if call is not None:
        margin_s, high_hz = _MARGIN_FRAMES * scales.hop_s, np.nan_to_num(call.high_hz)
        start_s, stop_s = max(start_s, call.onset_s - margin_s), min(stop_s, call.offset_s + margin_s)
    slower = slower or slowdown(2 * scales.high_hz, high_hz)
    stop_s = min(stop_s, start_s + LONGEST_CLIP_S / slower)
    samples, rate_hz = result.samples(window.file, start_s, stop_s)
    return {"player": player(samples, rate_hz, slower=slower), "times_s": [start_s, stop_s]}
