"""What saves time must change no result: processes, stored parts, and compiling ahead."""

import os
from dataclasses import dataclass

import numpy as np
import pytest
import soundfile as sf

from dolphinlab import InputError, discover, threads
from dolphinlab.commands import compiling
from dolphinlab.datasets import simulate
from dolphinlab.discovery.calls.measurements import CALL
from dolphinlab.discovery.sound.spans import depth
from dolphinlab.files.stages import load_part, save_part


@dataclass(frozen=True)
class Part:
    calls: np.ndarray
    names: np.ndarray
    table: np.ndarray
    nothing: np.ndarray
    remark: str


def a_part():
    calls = np.zeros(3, CALL)
    calls["sketch"], calls["start"] = np.arange(16), [4, 5, 6]
    return Part(calls, np.array(["é", ""]), np.arange(12.0).reshape(3, 4).T, np.empty((0, 2), int), "a\nb")


def test_a_part_comes_back_as_it_was(tmp_path):
    save_part(tmp_path / "part", part := a_part())
    for name, value in vars(load_part(tmp_path / "part", Part)).items():
        np.testing.assert_array_equal(value, getattr(part, name), strict=True)


def test_a_damaged_part_is_named_and_cleared_away(tmp_path):
    save_part(path := tmp_path / "part", a_part())
    whole = path.read_bytes()
    for at in range(0, len(whole), 23):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match="damaged"):
                load_part(path, Part)
            assert not path.exists()


def test_depth_counts_any_number_of_spans():
    spans = np.sort(np.random.default_rng(0).integers(-5, 60, (600, 2)))
    for count in (0, 1, 20, 600):
        expected = [sum(start <= t < stop for start, stop in spans[:count]) for t in range(50)]
        assert depth(spans[:count], 50).tolist() == expected


@pytest.mark.skipif(threads.thread_count() == 1, reason="one core needs no processes")
def test_processes_give_what_threads_give(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("in")
    for number, cut in enumerate(simulate.recording("play", 12, seed=0)[0][:480_000].reshape(10, -1)):
        sf.write(f"in/{number}.wav", cut, simulate.RATE_HZ)
    (tmp_path / "in/copy.wav").write_bytes((tmp_path / "in/3.wav").read_bytes())
    (tmp_path / "in/empty.wav").touch()
    assert len(discover("in", "threads", report=False)) > 3
    monkeypatch.setattr(threads, "_WORTH_PROCESSES", 1)
    monkeypatch.setattr(threads, "_BATCH", 3)
    assert os.getpid() not in threads.in_processes(lambda _: os.getpid(), range(9), 9)
    discover("in", "processes", report=False)
    for name in ("calls.csv", "patterns.csv", "recordings.csv", "descriptions.npy", "repertoire.npz"):
        assert (tmp_path / "threads" / name).read_bytes() == (tmp_path / "processes" / name).read_bytes()


def test_no_second_process_starts_once_the_toy_has_compiled_the_kernels(monkeypatch):
    compiling.learn_from_a_toy()
    monkeypatch.setattr(compiling.subprocess, "Popen", lambda *_, **__: pytest.fail("a process was started"))
    with compiling.compiling_ahead():
        assert compiling.merge.signatures
