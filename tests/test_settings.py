import doctest
import json
from importlib import import_module

import numpy as np
import pytest

import dolphinlab
from dolphinlab import InputError, Settings


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lumpng": 2}, "Unknown setting 'lumpng'. Choose from lumping"),
        ({"lumping": 0}, "lumping must lie between 0.1 and 10"),
        ({"lumping": np.nan}, "lumping must lie between"),
        ({"skip_s": np.inf}, "skip_s must be 0 or more"),
        ({"states": 2.5}, "states must be a whole number"),
        ({"patch_size": 8}, "must be odd"),
        ({"states": 9, "pattern_s": 0.04}, "cannot exceed the 8 frames"),
        ({"weights.pich": 1}, "no cue 'pich'"),
        ({"weights": {"pitch": -1}}, "weights.pitch must lie between"),
        ({"weights": dict.fromkeys(Settings().weights, 0)}, "above 0"),
        ({"describe": "mine"}, "describe must be a function"),
        ({"low_hz": 30_000}, "below high_hz"),
        ({"clips": True, "sensitivity": 2}, "no effect"),
        ({"describe": len, "weights.pitch": 3}, "no effect"),
        ({"group": len, "lumping": 2}, "no effect"),
    ],
)
def test_a_wrong_or_idle_setting_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        Settings().change(**changes)


def test_a_change_keeps_the_rest_and_lets_the_presets_scales_follow():
    settings = Settings(low_hz=500, weights={"pitch": 2}).change(preset="orca", **{"weights.place": 3})
    assert (settings.scales.low_hz, settings.scales.high_hz) == (500, 10_000)
    assert repr(settings) == "Settings(preset='orca', low_hz=500, weights={'pitch': 2.0, 'place': 3.0})"
    assert settings.table()["meaning"].str.len().min() > 10 and "lumping" in settings._repr_html_()


@pytest.mark.parametrize(
    "changes", [{}, {"window_s": 0.02, "hop_s": 0.005}, {"preset": "songbird", "voices": 2, "group": sorted}]
)
def test_settings_come_back_from_json(changes):
    settings = Settings(**changes, codes=np.int64(20))
    assert Settings.from_record(json.loads(json.dumps(settings.record()))) == settings


def test_tab_completion_finds_everything_and_each_is_explained():
    assert {"Settings", "Study", "annotate", "compare", "discover", "export"} <= set(dir(dolphinlab))
    assert all(getattr(dolphinlab, name).__doc__ for name in dir(dolphinlab))


@pytest.mark.parametrize("name", ["settings", "study", "commands.discover", "commands.compare"])
def test_the_examples_in_docstrings_work(name):
    failed, attempted = doctest.testmod(import_module(f"dolphinlab.{name}"))
    assert attempted and not failed
