"""Workers end with their parent, and a worker's death is our error."""

import os
import signal
import subprocess
import sys

import pytest

import exactfilter as ef
from exactfilter.tabulation import executors

SLEEPER = """
import os, time, exactfilter as ef
ef.table(lambda n: (print(os.getpid(), flush=True), time.sleep(60)), {"n": [1, 2]}, workers=1)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_no_worker_outlives_its_parent(name):
    with subprocess.Popen([sys.executable, "-c", SLEEPER], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as parent:
        assert int(parent.stdout.readline()) != parent.pid
        parent.send_signal(getattr(signal, name))
        _, messages = parent.communicate(timeout=30)  # the pipes close when the last process that shares them ends
    assert name == "SIGKILL" or (parent.returncode, messages) == (143, b"")


def test_a_dead_local_worker_is_our_error():
    with pytest.raises(ef.ExactFilterError, match="a worker died"):
        ef.table(lambda n: os._exit(1), {"n": [1]})
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize(("retries", "cause"), [(0, "KilledWorker"), (3, "no workers left")])
def test_a_dead_dask_worker_is_our_error(retries, cause, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(executors, "_REPLACEMENT_SECONDS", 1)
    settings = {"dashboard_address": "127.0.0.1:0", "dashboard": False, "allowed_failures": retries}
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "scheduler_kwargs": settings}
    with distributed.LocalCluster(n_workers=0, **local) as cluster, distributed.Client(cluster) as client:
        options = ["--no-nanny", "--no-dashboard", "--host=127.0.0.1", "--death-timeout=10"]
        with subprocess.Popen(
            [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, *options]
        ):
            client.wait_for_workers(1, timeout=60)
            with pytest.raises(ef.ExactFilterError, match=f"a worker died.*{cause}"):
                ef.table(lambda n: os._exit(1), {"n": [1]}, scheduler=cluster.scheduler_address)
