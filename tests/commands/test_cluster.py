"""A real dask scheduler and two workers, on loopback."""

import json
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import soundfile as sf
from distributed import Client
from seas import scene

import dolphinlab
from dolphinlab.commands import workers


def dask(*arguments):
    line = [
        sys.executable,
        "-m",
        "dask",
        *map(str, arguments),
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    return subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


@pytest.fixture
def cluster(tmp_path):
    card = tmp_path / "scheduler.json"
    processes = [dask("scheduler", "--port", 0, "--scheduler-file", card)]
    processes += [
        dask("worker", "--scheduler-file", card, "--nthreads", 1, "--no-nanny", "--name", name)
        for name in "ab"
    ]
    try:
        with Client(scheduler_file=str(card), timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield json.loads(card.read_text())["address"], client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_local_result_while_it_has_a_worker_with_our_code(cluster, tmp_path, monkeypatch):
    address, client, (worker, last_worker) = cluster
    (audio := tmp_path / "audio").mkdir()
    for seed in range(12):
        sf.write(audio / f"{seed}.wav", scene(["rise", "arch", "fall"], seed=seed), 48_000)
    dolphinlab.discover(audio, tmp_path / "local", report=False)
    (doomed,) = (key for key, facts in client.scheduler_info()["workers"].items() if facts["name"] == "a")
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(dolphinlab.discover, audio, tmp_path / "far", scheduler=address, report=False)
        while not client.processing()[doomed]:
            assert not run.done(), run.result()
            time.sleep(0.005)
        worker.kill()
        run.result(timeout=300)
    dolphinlab.annotate(tmp_path / "local", audio, tmp_path / "applied", scheduler=address, report=False)
    for name in ("calls.csv", "patterns.csv", "rules.csv", "recordings.csv", "contours.csv"):
        assert len({(tmp_path / out / name).read_bytes() for out in ("local", "far", "applied")}) == 1

    def run_as(code):
        client.run(lambda: setattr(sys.modules["dolphinlab.commands.workers"], "_LOADED_CODE", code))

    code = workers.code_version()
    job = workers.Job(tmp_path / "never.npz", max, len, "a.wav", 0, long=False)
    with workers.runner(address, code) as run:
        run_as("other code")  # as a worker that joins later
        with pytest.raises(dolphinlab.InputError, match="other dolphinlab code"):
            workers.finish([job], run, "Testing")
        with pytest.raises(dolphinlab.InputError, match="other dolphinlab code"):
            dolphinlab.discover(audio, scheduler=address)
        # A worker with an old release lacks the check itself.
        client.run(lambda: delattr(sys.modules["dolphinlab.commands.workers"], "_require_code"))
        with pytest.raises(dolphinlab.InputError, match="other dolphinlab code"):
            dolphinlab.discover(audio, scheduler=address)
        last_worker.kill()
        monkeypatch.setattr(workers, "WORKERS_S", 1)
        with pytest.raises(dolphinlab.InputError, match="last dask worker is gone"):
            workers.finish([job], run, "Testing")


@pytest.mark.parametrize("form", ["tcp://127.0.0.1:{}", "nonsense://127.0.0.1:{}"])
def test_an_unreachable_scheduler_is_named_before_any_work(tmp_path, form):
    sf.write(tmp_path / "a.wav", scene(["rise"]), 48_000)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        with pytest.raises(dolphinlab.InputError, match="No dask scheduler answers"):
            dolphinlab.discover(tmp_path, tmp_path / "out", scheduler=form.format(closed.getsockname()[1]))
    assert not (tmp_path / "out").exists()
