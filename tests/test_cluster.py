"""Chunks of time on a real cluster of processes, on the loopback interface."""

import os
import signal
import time

import numpy as np
import pandas as pd
import psutil
import pytest

import analytic
import rfcore
from files import write_series
from rfcore.cli.main import main
from rfcore.cluster import local_cluster, map_chunks

FLOW = analytic.street(0.5 + 0.8 * np.arange(18), noise=0.02)


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as cluster, cluster.get_client() as client:
        yield client


def test_a_local_cluster_listens_on_loopback_alone(client):
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    sockets = [socket for process in processes for socket in process.net_connections()]
    assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}


def test_tracks_from_memory_and_from_files_are_the_serial_ones(client, tmp_path):
    expected = rfcore.track(FLOW).to_dataframe()
    for flow in (FLOW, rfcore.read(write_series(tmp_path, FLOW))):
        pd.testing.assert_frame_equal(
            rfcore.track(flow, scheduler=client).to_dataframe(), expected, atol=1e-3
        )


def test_a_worker_s_error_reaches_the_user(client, tmp_path):
    flow = rfcore.read(write_series(tmp_path, FLOW))
    (tmp_path / "step_22.vti").write_text("<VTKFile")
    with pytest.raises(rfcore.InputError, match=r"step_22\.vti.*damaged"):
        rfcore.track(flow, "linear", scheduler=client.scheduler.address)


def test_a_killed_worker_loses_nothing(client, tmp_path):
    def job(flow, steps):
        if 8 in steps and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.05)
        return {step: flow[step].sum() for step in steps}

    chunks = list(map_chunks(job, FLOW, range(len(FLOW)), 0, client))
    assert (tmp_path / "killed").exists()
    assert sorted(item for chunk in chunks for item in chunk.items()) == list(
        enumerate(f.sum() for f in FLOW)
    )


def test_extract_on_local_workers_writes_the_serial_files(tmp_path):
    words = ["extract", str(write_series(tmp_path / "in", FLOW)), "--method", "linear", "--out"]
    assert main([*words, str(tmp_path / "serial")]) == 0
    assert main([*words, str(tmp_path / "shared"), "--workers", "2"]) == 0
    tables = [pd.read_csv(tmp_path / name / "tracks.csv") for name in ("serial", "shared")]
    pd.testing.assert_frame_equal(*tables, atol=1e-3)
    assert len(list((tmp_path / "shared/frames").iterdir())) == len(FLOW)
