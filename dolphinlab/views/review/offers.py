"""Corrections of many calls at once, which are shown before they are made."""

from typing import Any

from dolphinlab.discovery.calls.boxes import Box
from dolphinlab.discovery.retyping import retype
from dolphinlab.files.export_edits import Edit, find_edits, setting_aside
from dolphinlab.views.review.desk import counted
from dolphinlab.views.review.mender import Mender
from dolphinlab.views.review.sitting import Offer, Sitting
from dolphinlab.views.review.standing import label
from dolphinlab.wording import listed


def retyping(sitting: Sitting, mender: Mender) -> str | Offer:
    sitting.catch_up()
    now, catalogue = sitting.desk.standing, mender.catalogue()
    reach = dict(zip(catalogue.types.tolist(), catalogue.reach.tolist()))
    guesses = retype(now.calls, now.similarity.descriptions, now.type_map, reach)
    if guesses.empty:
        return "No unreviewed call would change. A type draws others once you have moved two calls to it."
    old = now.calls["type"].to_numpy()[now.ids.get_indexer(guesses["id"])]
    counts = guesses.assign(old=old).value_counts(["old", "type"])

    def accept() -> str:
        with sitting.as_seen(all_of_it=True):
            sitting.corrections.retype(guesses)
        return sitting.settle()

    details = [f"{counted(count)} from {label(was)} to {label(new)}" for (was, new), count in counts.items()]
    return Offer(f"Retype {counted(len(guesses), 'unreviewed call')}?", details, accept)


def _told(edit: Edit, call: Any) -> str:
    box = Box(*edit.box) if edit.box else call
    span = f"{box.onset_s:.3f} to {box.offset_s:.3f} s"
    if call is None:
        return f"{edit.file}: add {edit.type or 'a call'} at {span}"
    changes = ["reject"] * (edit.box is None)
    changes += [f"type {label(edit.type)}"] if edit.type is not None else []
    changes += [f"{edge} from {call[edge]:g} to {getattr(box, edge):g}" for edge in edit.moved]
    return f"{edit.file}, {label(call.group)} at {call.onset_s:.2f} s: {', '.join(changes)}"


def taking_in(sitting: Sitting, mender: Mender) -> str | Offer:
    sitting.catch_up()
    desk, folder = sitting.desk, sitting.desk.result.folder
    found, digests = find_edits(sitting.corrections, desk.result.scales)
    if not digests:
        return "No Raven or Audacity file in this folder has been edited."
    ids = desk.standing.ids
    edits = [
        (edit, desk.row(ids.get_loc(edit.id)) if edit.id else None)
        for edit in found
        if edit.id in ids or not edit.id
    ]

    def correct() -> None:
        mended, types = [], {}
        for edit, call in edits:
            if edit.box and call is None:
                mended.append(mender.added(edit.file, Box(*edit.box)))
            elif edit.box and edit.moved:
                mended.append(
                    mender.moved(call, {edge: getattr(Box(*edit.box), edge) for edge in edit.moved})
                )
            if edit.type is not None:
                types[edit.id or mended[-1]["row"]["id"]] = edit.type
        sitting.corrections.take_in(mended, types, [edit.id for edit, _ in edits if not edit.box])

    def accept() -> str:
        with setting_aside(folder, digests), sitting.as_seen(all_of_it=True):
            if edits:
                correct()
            # Settled here, since the files may yet fail to move while another program holds them.
            said = sitting.settle() if edits else ""
        sitting.exporter.request()
        return f"{said} Your files are now in a subfolder kept-…, and fresh ones follow."

    details = [_told(*pair) for pair in edits] or [
        "No call changes. Your files only make way for fresh ones."
    ]
    if gone := len(found) - len(edits):
        details.append(
            f"Left out: the edits to {counted(gone)} that the review has joined or taken back since."
        )
    return Offer(f"Take in {counted(len(edits), 'edit')} from {listed(digests, 3)}?", details, accept)
