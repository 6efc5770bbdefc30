"""Finding, among the installed fonts, some for the letters that matplotlib's own font lacks."""

from contextlib import suppress
from functools import cache
from itertools import chain

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

USUAL = "DejaVu Sans"
_PLAIN_FACES = ("Regular", "Book", "Normal", "W3")


@cache
def _installed() -> list[str]:
    """Font files, plain sans-serif ones first. matplotlib's own list misses fonts that came after it."""
    ranked = []
    for path in font_manager.findSystemFonts():
        with suppress(OSError, RuntimeError):  # not a font after all
            font = FT2Font(path)
            if font.scalable and "LastResort" not in font.family_name.replace(" ", ""):  # it draws boxes
                sans = "Sans" in font.family_name or "Gothic" in font.family_name
                ranked.append((font.style_name not in _PLAIN_FACES, not sans, path))
    return [path for *_, path in sorted(ranked)]


@cache
def _registered(path: str) -> str:
    font_manager.fontManager.addfont(path)
    return FT2Font(path).family_name


_found: list[FT2Font] = []  # one font serves all the letters of its script


@cache
def _family_with(letter: str) -> str:
    if font_manager.get_font(font_manager.findfont(USUAL)).get_char_index(ord(letter)):
        return USUAL
    for font in chain(_found, map(FT2Font, _installed())):
        if font.get_char_index(ord(letter)):
            if font not in _found:
                _found.append(font)
            return _registered(str(font.fname))
    return USUAL


def families_for(text: str) -> list[str]:
    """The font families that `text` needs besides the usual one."""
    return sorted({_family_with(letter) for letter in sorted(set(text)) if not letter.isascii()} - {USUAL})
