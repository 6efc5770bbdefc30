"""The panel's rows of buttons, with their keys."""

from html import escape
from posixpath import commonpath, dirname

from dolphinlab.files.tables import UNTYPED
from dolphinlab.views.review.desk import PAGE, QUEUE, RECORDINGS, TABS, Desk, counted
from dolphinlab.views.review.markup import button, colour, menu, row, short_names, tag, text
from dolphinlab.views.review.sitting import Offer, Sitting, told
from dolphinlab.views.review.standing import SURE, is_type, label

NEAREST = 5
SPEEDS = {0: "audible", 1: "true speed"} | {n: f"{n}× slower" for n in (2, 4, 8, 16)}
TOOLS = {
    "cut": ("Cut", "t", "Click the time at which to cut the call in two."),
    "join": ("Join", "j", "Click the call that is to be joined to this one."),
    "pin": ("Pin", "p", "Click points that the contour must pass through, or a pin to remove it."),
}


def top(sitting: Sitting) -> str:
    desk, last = sitting.desk, sitting.undoable()
    now = desk.standing
    doubtful = int((~now.reviewed & (now.sureness < SURE)).sum())
    others = int((~now.reviewed).sum()) - doubtful
    return row(
        *(button(tab, "tab", on=tab == desk.tab, tab=tab) for tab in TABS),
        text(f"{now.reviewed.sum():,} done · left: {doubtful:,} doubtful, {others:,} others", "wide count"),
        button("Undo", "undo", "z u", hint=told(last) if last else "", able=last),
        button("Redo", "redo", "y", able=sitting.undone),
        button("Retype…", "retype", hint="Let the unreviewed calls follow your corrections"),
        button("Take in edits…", "take_in", hint="From the Raven and Audacity files of this folder"),
    )


def heading(desk: Desk, *, contours: bool) -> str:
    call, parts = desk.call, []
    if desk.tab == RECORDINGS:
        counts = desk.standing.calls["file"][~desk.standing.calls["rejected"]].value_counts().to_dict()
        folder = commonpath([*map(dirname, desk.window.durations_s)] or [""]) + "/"  # which tells none apart
        files = {
            file: f"{file.removeprefix(folder)} · {counts.get(file, 0):,}" for file in desk.window.durations_s
        }
        parts.append(menu("recording", files, desk.window.file, data_do="recording"))
    if call is not None:
        state = f"type {call.confidence:.0%} sure" if call.type else call.kind
        state += f", detection {call.score:.0%}" if call.get("score", 1) < SURE else ""
        state = "reviewed" if call.corrected else state
        place = f"{call.onset_s:.2f} to {call.offset_s:.2f} s" + f" · {call.file}" * (desk.tab != RECORDINGS)
        parts += [text(label(call.group), "name"), text(f"{state} · {place}", "wide")]
    elif desk.tab == QUEUE and not len(desk.gallery):
        parts.append(text("No call is left to review.", "wide"))
    else:
        parts.append(text("Click a call, or drag a box around a missed one.", "wide"))
    return row(
        *parts,
        button("Lines", "contours", "l", hint="Draw the contours, which can hide a faint sound", on=contours),
        button("‹", "scroll", "PageUp ,", hint="Scroll back (,)", by=-0.8),
        button("›", "scroll", "PageDown .", hint="Scroll on (.)", by=0.8),
        button("", "zoom", "-", hint="Zoom out", by=0.5),
        button("", "zoom", "+ =", hint="Zoom in", by=2),
        look="heading",
    )


def tools(desk: Desk, tool: str, autoplay: bool, speed: int) -> str:
    able, any_calls = desk.call is not None, len(desk.gallery)
    return row(
        button("", "step", "ArrowLeft", hint="Previous call", able=any_calls, by=-1),
        button("", "step", "ArrowRight", hint="Next call", able=any_calls, by=1),
        button("Play", "play", "Space", hint="The call, or else all in view"),
        button("All", "play", "v", hint="Play all in view", whole="yes"),
        button("Auto", "autoplay", "a", hint="Play each call as it shows", on=autoplay),
        menu("speed", SPEEDS, speed, data_do="speed"),
        text("", "wide"),
        *(
            button(words, "tool", key, hint=hint, on=name == tool, able=able, tool=name)
            for name, (words, key, hint) in TOOLS.items()
        ),
    )


def _view(desk: Desk) -> str:
    """A menu or a field keeps what the user has put there only while this stays the same."""
    return f"{desk.tab} {desk.group} {desk.order} {desk.standing.version}"


def verdicts(desk: Desk) -> str:
    able, types = desk.chosen, {"": "type…"} | {name: name for name in [*desk.standing.types, UNTYPED]}
    return row(
        text(f"{len(desk.ticked):,} ticked" if desk.ticked else "This call", "name"),
        button("Confirm", "confirm", "Enter c", able=able),
        button("Reject", "reject", "r Delete", hint="It is no call", able=able),
        button("No type", "move", "0", able=able, into=UNTYPED),
        button("Move to", "move", able=able),
        menu("move_to", types, data_view=_view(desk)),
        button("Split off", "split", "n", hint="As a new type", able=able),
        text("", "wide"),
        button("Find similar", "alike", "f", able=desk.call is not None),
    )


def nearest(desk: Desk, places: list[int], images: dict[int, str]) -> str:
    """A button for each of the nearest types, with a picture of its most similar call if there is one."""
    now, names = desk.standing, short_names(desk.standing.names, 16)

    def choice(number: int, place: int) -> str:
        name = desk.row(place).group
        pressed = button(names[name], "move", str(number), hint=f"Move to {name}", into=name)
        ink = f"--ink: {colour(name, now.types)}"
        return tag(
            "div", [images.get(place, ""), pressed], "choice", style=ink, data_do="move", data_into=name
        )

    choices = [choice(number, place) for number, place in enumerate(places, 1)]
    return row(text("Nearest", "name"), *choices, look="nearest" + " pictured" * (desk.tab == QUEUE))


def paging(desk: Desk) -> str:
    groups = {name: f"{label(name)} · {len(calls):,}" for name, calls in desk.standing.groups.items()}
    mixed = {} if desk.group is not None else {" ": "several types"}
    return row(
        menu("group", mixed | groups, desk.group, data_do="group"),
        button("‹", "turn", hint="Previous page", by=-1),
        button("›", "turn", hint="Next page", by=1),
        text(f"Page {desk.position // PAGE + 1} of {desk.pages}: {desk.order}", "wide"),
        button("Tick", "tick", "x", hint="Tick the call shown", able=desk.call is not None),
        button("Tick page", "tick_page"),
        button("Clear", "clear_ticks", hint="Untick all", able=desk.ticked),
    )


def whole_type(desk: Desk) -> str:
    able, view = is_type(desk.group), _view(desk)
    others = {"": "type…"} | {name: name for name in desk.standing.types if name != desk.group}
    name = tag("input", name="name", placeholder="new name", data_view=view, data_enter="rename")
    return "".join(
        [
            text(
                f"This type: {label(desk.group or '')}" if able else "Choose a type to change it whole.",
                "name",
            ),
            row(name, button("Rename", "rename", able=able)),
            row(menu("merge_into", others, data_view=view), button("Merge into", "merge", able=able)),
            row(button("Suggest a split", "suggest", able=able or desk.group == "")),
        ]
    )


def offered(offer: Offer) -> str:
    most = 500
    details = [
        *offer.details[:most],
        *[f"And {counted(len(offer.details) - most, 'other')}."] * (len(offer.details) > most),
    ]
    answers = row(button("Apply", "accept", "Enter"), button("Cancel", "cancel", "Escape"))
    lines = tag("ul", (tag("li", escape(line)) for line in details))
    return tag("div", [tag("b", escape(offer.question)), lines, answers], "offer", role="dialog")
