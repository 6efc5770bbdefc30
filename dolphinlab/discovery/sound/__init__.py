"""From samples to power over the background, in hertz and seconds."""

from dolphinlab.discovery.sound.scales import PRESETS, Scales, choose_scales
from dolphinlab.discovery.sound.spans import runs
from dolphinlab.discovery.sound.spectrogram import (
    Sound,
    Spectrogram,
    above_background,
    background,
    decibels,
    power_ratio,
    read_spectrogram,
    spectrogram,
)

__all__ = [
    "PRESETS", "Scales", "Sound", "Spectrogram", "above_background", "background", "choose_scales",
    "decibels", "power_ratio", "read_spectrogram", "runs", "spectrogram",
]  # fmt: skip
