"""Everything that a user can set, each with its default, its range, its meaning and its stage."""

# ruff: noqa: RUF009 (`_setting` makes a field)
import difflib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, get_type_hints

import numpy as np
import pandas as pd

from dolphinlab.arguments import accept
from dolphinlab.discovery.calltypes.cues import WEIGHTS
from dolphinlab.discovery.calltypes.own_functions import OwnFunction
from dolphinlab.discovery.patterns.decoding import LEAST_GAIN
from dolphinlab.discovery.patterns.features import PATCH_SIZE
from dolphinlab.discovery.patterns.hmm import STATES
from dolphinlab.discovery.sound.scales import PRESETS, Scales, choose_scales, nearest_preset, stored_scales
from dolphinlab.errors import InputError

STAGES = ("detection", "patterns", "description", "grouping", "rules")
DETECTION, PATTERNS, DESCRIPTION, GROUPING, RULES = STAGES
_SCALES = [scale.name for scale in fields(Scales)]
_FUNCTIONS = ("describe", "group")
_HEAVIEST = 100  # descriptions are kept in half precision, which a larger weight could overflow


def _setting(default: Any, stage: str, meaning: str, low: float = -np.inf, high: float = np.inf) -> Any:
    return field(default=default, metadata={"stage": stage, "meaning": meaning, "range": (low, high)})


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Settings:
    """How a study is made. `Settings().table()` explains each setting, as does showing one in a notebook.

    A scale that is None is the preset's, and `scales` has the values in force. `weights` needs to name only
    the cues that change. A value that is out of range, or that could have no effect, raises
    an InputError.

    >>> settings = Settings(preset="orca", lumping=1.2, weights={"pitch": 0.5})
    >>> settings.change(low_hz=500).scales.low_hz
    500.0
    """

    preset: str = _setting("dolphin", DETECTION, "dolphin, orca or songbird: sets the scales")
    low_hz: float | None = _setting(None, DETECTION, "The bottom of the band")
    high_hz: float | None = _setting(None, DETECTION, "The top of the band")
    window_s: float | None = _setting(None, DETECTION, "The spectrogram's window")
    hop_s: float | None = _setting(None, DETECTION, "The time between frames; it follows window_s")
    min_call_s: float | None = _setting(None, DETECTION, "Shorter sounds are no calls")
    max_call_s: float | None = _setting(None, DETECTION, "Longer sounds are cut, except click trains")
    gap_s: float | None = _setting(None, DETECTION, "A shorter silence does not end a call")
    bout_gap_s: float | None = _setting(None, DETECTION, "A longer silence ends a sequence")
    voices: int | None = _setting(None, DETECTION, "How many calls at once are told apart")
    sensitivity: float = _setting(1.0, DETECTION, "More finds fainter calls, and more false ones", 0.1, 10)
    skip_s: float = _setting(0.0, DETECTION, "The seconds to leave out at the start of each file", 0)
    clips: bool = _setting(False, DETECTION, "Each recording is one call")
    channel: int = _setting(1, DETECTION, "The channel to analyse, counted from 1", 1)
    seed: int = _setting(0, PATTERNS, "The same seed gives the same result", 0)
    patch_size: int = _setting(PATCH_SIZE, PATTERNS, "A patch's side in frames and bins; odd", 3, 31)
    codes: int = _setting(60, PATTERNS, "The size of the codebook of patches", 2, 512)
    trees: int = _setting(10, PATTERNS, "The size of the forest that tells signal from noise", 1, 1000)
    pattern_s: float | None = _setting(None, PATTERNS, "The window that patterns are learned from")
    linkage_threshold: float | None = _setting(
        None, PATTERNS, "Where windows stop clustering, as a quantile of their distances; None seeks it", 0, 1
    )
    states: int = _setting(STATES, PATTERNS, "The states of each pattern's hidden Markov model", 1, 20)
    least_gain: float = _setting(
        LEAST_GAIN, PATTERNS, "The greedy mixture stops at a pattern that adds less than this share", 0, 1
    )
    weights: Mapping[str, float] | None = _setting(None, DESCRIPTION, "How much this cue counts")
    describe: Callable[..., Any] | None = _setting(
        None, DESCRIPTION, "Your function from a call to numbers, in place of the cues"
    )
    lumping: float = _setting(1.0, GROUPING, "More makes fewer and wider types", 0.1, 10)
    group: Callable[..., Any] | None = _setting(
        None, GROUPING, "Your function from the distances between calls to a label for each"
    )
    rule_threshold: int = _setting(2, RULES, "A rule must match more sequences than this", 0)

    def __post_init__(self) -> None:
        hints = get_type_hints(Settings)
        for setting in fields(self):
            name, (low, high) = setting.name, setting.metadata["range"]
            value = accept(name, getattr(self, name), hints[name])
            if value is not None and np.isfinite(low):
                _check_range(name, value, low, high)
            if value is not None and name in _FUNCTIONS:
                value = OwnFunction.of(value)
            if name == "weights":
                value = _all_weights(value or {})
            object.__setattr__(self, name, value)
        if problem := next((text for text, found in self._problems().items() if found), None):
            raise InputError(problem)

    def _problems(self) -> dict[str, bool]:
        window_frames = self.scales.frames(self.scales.pattern_s)
        return {
            "patch_size must be odd, so that a patch has a centre.": self.patch_size % 2 == 0,
            f"states cannot exceed the {window_frames} frames of pattern_s.": self.states > window_frames,
            "skip_s must be 0 for clips, each of which is one whole call.": self.clips and self.skip_s > 0,
            "sensitivity has no effect on clips, each of which is one whole call.": (
                self.clips and self.sensitivity != 1
            ),
            "Weights have no effect beside your own function `describe`.": (
                self.describe is not None and self.weights != WEIGHTS
            ),
            "lumping has no effect beside your own function `group`.": (
                self.group is not None and self.lumping != 1
            ),
        }

    @cached_property
    def scales(self) -> Scales:
        """The preset's scales, with those that were changed."""
        return choose_scales(self.preset, **{name: getattr(self, name) for name in _SCALES})

    def own(self, name: str) -> OwnFunction | None:
        """The user's function `describe` or `group`, if there is one."""
        return getattr(self, name)

    @classmethod
    def check_names(cls, names: Iterable[str]) -> None:
        """Refuse any name that is no setting. A cue's weight may go by a name such as "weights.pitch"."""
        known = [setting.name for setting in fields(cls)]
        for name in names:
            if name not in known and name.partition(".")[0] != "weights":
                choices = difflib.get_close_matches(name, known) or known
                raise InputError(f"Unknown setting {name!r}. Choose from {', '.join(choices)}.")

    def change(self, **changes: Any) -> "Settings":
        """A copy with other values. Cues that are not named keep their weights."""
        self.check_names(changes)
        wanted: dict[str, Any] = {}
        for name, value in changes.items():
            setting, _, cue = name.partition(".")
            if cue:
                value = {cue: value}
            if setting == "weights" and isinstance(value, Mapping):
                value = {**getattr(self, setting), **wanted.get(setting, {}), **value}
            wanted[setting] = value
        return replace(self, **wanted)

    def values(self, through: str = RULES) -> dict[str, Any]:
        """The value in force of each setting that acts in this stage or an earlier one, as JSON holds it."""
        values = {
            setting.name: getattr(self.scales if setting.name in _SCALES else self, setting.name)
            for setting in fields(self)
            if STAGES.index(setting.metadata["stage"]) <= STAGES.index(through)
        }
        return values | {name: values[name].record() for name in _FUNCTIONS if values.get(name)}

    def record(self) -> dict[str, Any]:
        """The settings as a result stores them."""
        others = {name: value for name, value in self.values().items() if name not in _SCALES}
        return {"scales": asdict(self.scales), **others}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Settings":
        """The settings of a stored result. Those that it does not name had their defaults."""
        scales = asdict(stored_scales(record["scales"]))
        given = {setting.name: record[setting.name] for setting in fields(cls) if setting.name in record}
        preset = PRESETS[given.setdefault("preset", nearest_preset(scales))]
        given |= {name: value for name, value in scales.items() if value != getattr(preset, name)}
        if "window_s" in given or "hop_s" in given:  # or these two would follow them
            given |= {name: scales[name] for name in ("hop_s", "pattern_s")}
        given |= {name: OwnFunction(**given[name]) for name in _FUNCTIONS if given.get(name)}
        # A repertoire carries its own weights, whatever the cues are now.
        stored = {} if given.get("describe") else given.get("weights", {})
        given["weights"] = {cue: weight for cue, weight in stored.items() if cue in WEIGHTS}
        return cls(**given)

    def table(self) -> pd.DataFrame:
        """Each setting's value in force, the stage at which it acts, and what it means."""
        rows: dict[str, tuple] = {}
        values = self.values() | {name: getattr(self, name) for name in _FUNCTIONS}
        for setting in fields(self):
            name, about = setting.name, (setting.metadata["stage"], setting.metadata["meaning"])
            if name == "weights":
                rows |= {f"{name}.{cue}": (weight, *about) for cue, weight in values[name].items()}
            else:
                rows[name] = (values[name], *about)
        return pd.DataFrame(list(rows.values()), list(rows), ["value", "stage", "meaning"], object)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Settings) and self.values() == other.values()

    def __repr__(self) -> str:
        usual, changed = Settings(), [f"preset={self.preset!r}"]
        for setting in fields(self)[1:]:
            value, default = getattr(self, setting.name), getattr(usual, setting.name)
            if value != default:
                shown = dict(sorted(value.items() - default.items())) if setting.name == "weights" else value
                changed.append(f"{setting.name}={shown!r}")
        return f"Settings({', '.join(changed)})"

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            return self.table().astype(str).to_html(na_rep="None")


def _check_range(name: str, value: float, low: float, high: float) -> None:
    if not (low <= value <= high and value < np.inf):
        allowed = f"lie between {low:g} and {high:g}" if high < np.inf else f"be {low:g} or more"
        raise InputError(f"{name} must {allowed}, not {value}.")


def _all_weights(given: Mapping[str, float]) -> dict[str, float]:
    """A weight for every cue: the given one, or else its default."""
    weights = dict(WEIGHTS)
    for cue, weight in given.items():
        if cue not in weights:
            raise InputError(f"There is no cue {cue!r}. The cues are {', '.join(weights)}.")
        weights[cue] = float(accept(f"weights.{cue}", weight, float))
        _check_range(f"weights.{cue}", weight, 0, _HEAVIEST)
    if not any(weights.values()):
        raise InputError("At least one of the weights must be above 0.")
    return weights
