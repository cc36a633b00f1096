"""The watcher thread that stops SymPy."""

import math
import threading

from exactfilter.interrupting import within


def test_an_infinite_limit_leaves_the_watcher_quiet(monkeypatch):
    failures = []
    monkeypatch.setattr(threading, "excepthook", failures.append)
    assert within(math.inf, lambda: 3) == 3
    assert failures == []
