"""The panel's HTML. An element with `data-do` sends its data to `Review`, on a click or on its keys."""

from base64 import b64encode
from collections.abc import Collection, Iterable, Mapping
from html import escape
from io import BytesIO
from typing import Any

from PIL import Image

from dolphinlab.views.labels import colour_of, short_labels
from dolphinlab.views.review.standing import REJECTED, label

_KEY_SIGNS = {
    "Enter": "⏎",
    "ArrowLeft": "←",
    "ArrowRight": "→",
    "Escape": "Esc",
    "PageUp": "",
    "PageDown": "",
}


def tag(element: str, content: str | Iterable[str] = "", look: str = "", **attributes: Any) -> str:
    """An element of the CSS class `look`. `content` is HTML, while the attributes are text."""
    given = {"class": look or None} | {name.replace("_", "-"): value for name, value in attributes.items()}
    texts = (f' {name}="{escape(str(value))}"' for name, value in given.items() if value is not None)
    return f"<{element}{''.join(texts)}>{''.join(content)}</{element}>"


def text(words: str, look: str = "") -> str:
    return tag("span", escape(words), look, title=words)


def row(*parts: str, look: str = "") -> str:
    return tag("div", parts, f"row {look}")


def button(
    words: str,
    do: str,
    keys: str = "",
    *,
    hint: str = "",
    on: bool | None = None,
    able: Any = True,
    **data: Any,
) -> str:
    """`keys` lists the keys that press it, of which the first is shown. `on` makes it a switch."""
    first = next(iter(keys.split()), "")
    sign = _KEY_SIGNS.get(first, first)
    return tag(
        "button",
        [tag("kbd", sign, aria_hidden="true") if sign else "", tag("span", escape(words))],
        title=hint or None,
        disabled=None if able else "",
        aria_pressed=None if on is None else str(on).lower(),
        data_do=do,
        data_keys=keys or None,
        **{f"data_{name}": value for name, value in data.items()},
    )


def menu(name: str, options: Mapping[Any, str], chosen: Any = None, **attributes: Any) -> str:
    """`options` gives each value's words."""
    items = (
        tag("option", escape(words), value=value, selected="" if value == chosen else None)
        for value, words in options.items()
    )
    return tag("select", items, name=name, aria_label=name.replace("_", " "), **attributes)


def image(picture: Image.Image | bytes, alt: str) -> str:
    if isinstance(picture, Image.Image):
        picture.save(stream := BytesIO(), "png", compress_level=1)
        picture = stream.getvalue()
    return f'<img alt="{alt}" draggable="false" src="data:image/png;base64,{b64encode(picture).decode()}">'


def colour(group: str, types: Collection[str]) -> str:
    return "#b4bcc5" if group == REJECTED else colour_of(group, types)


def short_names(groups: Collection[str], width: int) -> dict[str, str]:
    """Labels that differ. A long name first loses the words with which another name starts too."""
    starts: dict[str, int] = {}
    for name in groups:
        for end in (end for end, letter in enumerate(name) if letter in " _" and end):
            starts[name[: end + 1]] = starts.get(name[: end + 1], 0) + 1

    def cut(name: str) -> str:
        shared = [start for start, count in starts.items() if count > 1 and name.startswith(start)]
        return "…" + name.removeprefix(max(shared, key=len)) if shared and len(name) > width else label(name)

    cuts = [cut(name) for name in groups]
    return dict(
        zip(
            groups,
            short_labels([one if cuts.count(one) == 1 else name for one, name in zip(cuts, groups)], width),
        )
    )
