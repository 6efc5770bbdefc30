"""What each button, key and gesture does. A request from the browser names one, and brings its values."""

from collections.abc import Callable
from typing import Any

from dolphinlab.discovery.calls.boxes import Box
from dolphinlab.errors import InputError
from dolphinlab.views.review import offers
from dolphinlab.views.review.desk import TYPES, Desk
from dolphinlab.views.review.mender import Mender
from dolphinlab.views.review.sitting import Offer, Sitting

Request = dict[str, Any]
Action = Callable[[Request], str | Offer | None]


def _place(desk: Desk, request: Request) -> int:
    """The call that was clicked, or else the one shown."""
    call = request.get("call") or _shown(desk).id
    if call not in desk.standing.ids:
        raise InputError("That call is no longer there.")
    return desk.standing.ids.get_loc(call)


def _shown(desk: Desk) -> Any:
    if (call := desk.call) is None:
        raise InputError("Click a call first.")
    return call


def looking(desk: Desk) -> dict[str, Action]:
    """These change no call."""
    window = desk.window

    def select(request: Request) -> None:
        place = _place(desk, request)
        if desk.tab == TYPES and place not in desk.gallery:
            desk.go_to(place)
        else:
            desk.show(place, in_place=True)

    return {
        "tab": lambda request: desk.open_tab(request["tab"]),
        "group": lambda request: desk.open_group(request["group"]),
        "recording": lambda request: desk.open_recording(request["recording"]),
        "step": lambda request: desk.step(int(request["by"])),
        "turn": lambda request: desk.turn(int(request["by"])),
        "show": lambda request: desk.show(_place(desk, request)),
        "select": select,
        "map": lambda request: desk.pick(request["x"], request["y"]),
        "scroll": lambda request: window.scroll(float(request["by"])),
        "zoom": lambda request: window.zoom(float(request["by"])),
        "jump": lambda request: window.centre(request["x"] * window.duration_s),
        "tick": lambda request: desk.ticked.symmetric_difference_update(
            {_place(desk, request)} & {*desk.gallery.tolist()}
        ),
        "tick_page": lambda _: desk.ticked.update(desk.on_page),
        "clear_ticks": lambda _: desk.ticked.clear(),
        "alike": lambda _: desk.find_alike(),
        "suggest": lambda _: desk.suggest_split(),
    }


def reviewing(sitting: Sitting, mender: Mender) -> dict[str, Action]:
    """These act on the review as a whole, whatever is in view."""
    return {
        "undo": lambda _: sitting.undo(),
        "redo": lambda _: sitting.redo(),
        "retype": lambda _: offers.retyping(sitting, mender),
        "take_in": lambda _: offers.taking_in(sitting, mender),
    }


def correcting(sitting: Sitting, mender: Mender) -> dict[str, Action]:
    """These act on what is in view."""
    desk = sitting.desk

    def add(request: Request) -> str:
        box, file = Box(*map(float, request["box"])), desk.window.file
        return sitting.mend("add", [], lambda: [mender.added(file, box)])

    def edges(request: Request) -> str:
        call = _shown(desk)
        moved = {edge: call[edge] + by for edge, by in request["by"].items()}
        return sitting.mend("edges", [call.id], lambda: [mender.moved(call, moved)])

    def cut(request: Request) -> str:
        call = _shown(desk)
        return sitting.mend("cut", [call.id], lambda: mender.cut(call, request["time_s"]))

    def join(request: Request) -> str:
        call, other = _shown(desk), desk.row(_place(desk, request))
        if other.id == call.id:
            raise InputError("Click another call, to join it to this one.")
        return sitting.mend("join", [call.id, other.id], lambda: [mender.joined(call, other)])

    def pin(request: Request) -> str:
        call = _shown(desk)
        pins = list(mender.drawn(call.id, "pins"))
        if "pin" in request:
            del pins[int(request["pin"])]
        else:
            pins.append(mender.pin_at(call.file, request["time_s"], request["frequency_hz"]))
        return sitting.mend("pin", [call.id], lambda: [mender.pinned(call, pins)])

    return {
        "confirm": lambda _: sitting.confirm(),
        "reject": lambda _: sitting.reject(),
        "move": lambda request: sitting.move(request.get("into") or request["move_to"]),
        "split": lambda _: sitting.split(),
        "rename": lambda request: sitting.rename(request["name"]),
        "merge": lambda request: sitting.merge(request["merge_into"]),
        **{action.__name__: action for action in (add, edges, cut, join, pin)},
    }
