"""The same work on a real cluster of processes."""

import os
import shutil
import signal

import numpy as np
import pytest
import tifffile
from distributed import Client, LocalCluster, get_task_stream
from typer.testing import CliRunner

import napari_craquelure as cq
from napari_craquelure.cli.main import app
from tests import scenes


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster


def test_inference_and_warping_run_on_the_workers_and_give_the_same_file(cluster, pair_files, tmp_path, monkeypatch):
    monkeypatch.setattr("napari_craquelure.io.formats.conventions.READ_AT_ONCE_BYTES", 0)
    tifffile.imwrite(pair_files[1], scenes.pair()[1], tile=(256, 256))
    arguments = [
        "register",
        *map(str, pair_files),
        "-o",
        str(tmp_path / "out.tif"),
        "--scheduler",
        cluster.scheduler_address,
    ]
    with Client(cluster, set_as_default=False) as watcher, get_task_stream(watcher) as tasks:
        assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    keys = " ".join(str(task["key"]) for task in tasks.data)
    assert "_in_patch" in keys
    assert "array" in keys
    local = cq.warp(pair_files[1], cq.register(*pair_files))
    assert np.abs(np.asarray(cq.read_image(tmp_path / "out.tif"), int) - local).mean() < 0.1


def test_a_batch_survives_a_worker_that_is_killed(cluster, pair_files, tmp_path):
    copies = [shutil.copy(pair_files[1], tmp_path / f"copy{index}.tif") for index in range(4)]
    killed = []
    with Client(cluster) as client:
        processes = client.run(os.getpid)

        def kill_a_busy_worker(done, activity):
            if not killed:
                killed.append(next(address for address, tasks in client.processing().items() if tasks))
                os.kill(processes[killed[0]], getattr(signal, "SIGKILL", signal.SIGTERM))

        outcomes = cq.register_batch(
            cq.pairs_with(pair_files[0], copies), tmp_path / "out", progress=kill_a_busy_worker
        )
        assert killed[0] not in client.nthreads()
    assert [outcome.verdict for outcome in outcomes] == ["good"] * 4, [outcome.failure for outcome in outcomes]
    assert all(cq.read_image(outcome.job.output).size == scenes.SIZE for outcome in outcomes)
    assert len(list((tmp_path / "out").glob("[!.]*"))) == 2 * 4 + 2
