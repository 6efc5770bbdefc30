import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from dolphinlab.errors import InputError
from dolphinlab.files.annotations import read_annotations
from dolphinlab.files.claims import CORRECTIONS
from dolphinlab.files.corrections import Corrections, read_calls

AUTOMATIC = {"01": "A", "02": "A", "03": "B", "04": "NA", "05": "", "06": "B"}


@pytest.fixture
def review(tmp_path):
    rows = [f"{call},{call}.wav,1,2,{name},0.5,3\n" for call, name in AUTOMATIC.items()]
    (tmp_path / "calls.csv").write_text("id,file,onset_s,offset_s,type,confidence,loops\n" + "".join(rows))
    return Corrections(tmp_path)


def types(calls):
    return dict(zip(calls["id"], calls["type"]))


def test_text_stays_text_and_numbers_are_numbers(review):
    calls = read_calls(review.folder)
    assert types(calls) == AUTOMATIC
    assert list(calls.select_dtypes("number")) == ["onset_s", "offset_s", "confidence", "loops"]
    assert not (review.folder / CORRECTIONS).exists()


@pytest.mark.parametrize("target", ["rise", "A"])
def test_moving_into_a_renamed_type_makes_no_new_type(review, target):
    review.rename("A", "rise")
    review.move(["03"], target)
    assert types(read_calls(review.folder)) == AUTOMATIC | dict.fromkeys(["01", "02", "03"], "rise")


def test_every_reader_sees_what_the_expert_did_and_the_automatic_result_stays(review):
    before = (review.folder / "calls.csv").read_bytes()
    review.merge(["NA"], into="B")
    review.rename("B", "=fall é")
    assert review.split(["02"]) == "A-2"
    review.move("03", "")
    review.reject(["05"])
    expected = {"01": "A", "02": "A-2", "03": "", "04": "=fall é", "06": "=fall é"}
    calls, annotations = read_calls(review.folder), read_annotations(review.folder)
    assert types(calls) == types(annotations) == expected
    assert "05.wav" in annotations.attrs["files"]
    assert calls["id"][calls["corrected"]].tolist() == ["02", "03"]
    assert calls["confidence"].tolist() == [0.5, 1, 1, 0.5, 0.5]
    assert Corrections(review.folder).type_map == {"A": "A", "B": "=fall é", "NA": "=fall é"}
    assert (review.folder / "calls.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("action", "arguments", "message"),
    [
        ("rename", ("A", "B"), "already a type"),
        ("rename", ("A", " "), "needs a name"),
        ("rename", ("", "x"), "no type named"),
        ("move", (["01"], "a"), "no type named 'a'"),
        ("merge", (["A"], "A"), "another type"),
        ("split", ([],), "at least one"),
        ("reject", (["1"],), "no call with the id '1'"),
    ],
)
def test_a_slip_is_refused_and_not_logged(review, action, arguments, message):
    with pytest.raises(InputError, match=message):
        getattr(review, action)(*arguments)
    assert review.undo() is None and not (review.folder / CORRECTIONS).exists()


def test_a_line_torn_anywhere_loses_only_itself(review):
    path = review.folder / CORRECTIONS
    review.rename("A", "rise")
    first = path.stat().st_size
    review.reject(["03"])
    whole = path.read_bytes()
    for length in range(first, len(whole) - 1, 9):
        path.write_bytes(whole[:length])
        Corrections(review.folder).reject(["04"])
        assert types(read_calls(review.folder)) == {
            "01": "rise",
            "02": "rise",
            "03": "B",
            "05": "",
            "06": "B",
        }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"rename"', '"ren', "damaged at correction 1"),
        ('"format_version": 2', '"format_version": 3', "newer"),
    ],
)
def test_a_damaged_or_newer_log_is_refused(review, old, new, message):
    review.rename("A", "rise")
    review.undo()
    path = review.folder / CORRECTIONS
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_calls(review.folder)


def test_random_corrections_from_two_windows_agree_with_a_plain_dictionary(review):
    rng = np.random.default_rng(0)
    windows, states = [review, Corrections(review.folder)], [AUTOMATIC]
    for step in range(150):
        window, now = windows[rng.integers(2)], states[-1]
        names = rng.permutation(sorted(set(now.values()) - {""})).tolist()
        ids, new = rng.choice(list(AUTOMATIC), 2).tolist(), f"new {step}"
        action = rng.choice(["split", "reject", "undo", *["move", "rename", "merge"][: 2 * len(names)]])
        if action == "undo":
            window.undo()
            states = states[:-1] or states
        elif action in ("rename", "merge"):
            into = new if action == "rename" else names[1]
            getattr(window, action)(names[0], into)
            states.append({call: into if name == names[0] else name for call, name in now.items()})
        elif action == "reject":
            window.reject(ids)
            states.append({call: name for call, name in now.items() if call not in ids})
        else:
            into = new if action == "split" else names[0]
            getattr(window, action)(ids, into)
            states.append(now | dict.fromkeys(ids, into))
        assert types(window.calls()) == states[-1]
    assert types(read_calls(review.folder)) == states[-1]


def test_several_garbled_last_lines_are_not_taken_for_one_torn_line(review):
    review.rename("A", "rise")
    with (review.folder / CORRECTIONS).open("ab") as stream:
        stream.write(b"\xff garbled\n" * 3)
    with pytest.raises(InputError, match="at correction 2: its last 3 lines"):
        read_calls(review.folder)


def test_corrections_made_at_the_same_moment_are_all_kept(review):
    def sitting(call):
        window = Corrections(review.folder)
        return [window.split([call]) for _ in range(10)][-1]

    with ThreadPoolExecutor(len(AUTOMATIC)) as pool:
        names = dict(zip(AUTOMATIC, pool.map(sitting, AUTOMATIC)))
    assert types(read_calls(review.folder)) == names and len(set(names.values())) == len(AUTOMATIC)
    assert len(Corrections(review.folder).history) == 10 * len(AUTOMATIC)


def test_a_window_on_calls_that_were_replaced_corrects_nothing(review):
    (review.folder / "calls.csv").write_text("id,file,onset_s,offset_s,type\n07,a.wav,1,2,A\n")
    with pytest.raises(InputError, match="Open the review again"):
        review.rename("A", "rise")
    assert not (review.folder / CORRECTIONS).exists()


def test_an_undo_of_format_1_takes_the_latest_correction(review):
    steps = [("rename", ["A"], "rise"), ("rename", ["B"], "fall"), ("undo", [], "")]
    lines = [
        {"format_version": 1, "number": number, "action": action, "types": old, "ids": [], "into": into}
        for number, (action, old, into) in enumerate(steps, 1)
    ]
    (review.folder / CORRECTIONS).write_text("\n".join(map(json.dumps, lines)))
    review.confirm(["03"])
    assert review.type_map == {"A": "rise", "B": "B", "NA": "NA"}
    assert [entry["number"] for entry in Corrections(review.folder).history] == [1, 4]


def test_an_earlier_correction_is_undone_and_redone_unless_another_builds_on_it(review):
    review.rename("A", "rise")
    review.reject(["03"])
    review.undo(1)
    assert types(read_calls(review.folder)) == {
        call: name for call, name in AUTOMATIC.items() if call != "03"
    }
    review.redo(1)
    review.move(["06"], "rise")
    with pytest.raises(InputError, match="builds on it"):
        review.undo(1)
    review.undo(2)
    review.confirm(["03"])
    with pytest.raises(InputError, match="changed meanwhile"):
        review.redo(2)
    assert types(read_calls(review.folder)) == AUTOMATIC | dict.fromkeys(["01", "02", "06"], "rise")


def test_an_emptied_type_frees_its_name(review):
    review.move(["01"], "B")
    review.reject(["02"])
    review.rename("NA", "A")
    assert review.calls().query("type == 'A'")["id"].tolist() == ["04"]


@pytest.mark.parametrize(
    "more", [{"action": "mend", "calls": [{"row": {}}]}, {"action": "redo", "target": 1}]
)
def test_a_damaged_entry_of_format_2_is_refused(review, more):
    entry = {"format_version": 2, "number": 1, "types": [], "ids": [], "into": "", **more}
    (review.folder / CORRECTIONS).write_text(json.dumps(entry))
    with pytest.raises(InputError, match="damaged at correction 1"):
        read_calls(review.folder)
