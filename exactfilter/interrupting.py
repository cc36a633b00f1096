"""A time limit for SymPy, which looks at no deadline of its own accord."""

import ctypes
import threading
from collections.abc import Callable

_REPEAT_SECONDS = 0.05  # Python drops an exception that lands in a finalizer


class _OutOfTime(BaseException):
    """Like a Ctrl-C, it passes every `except Exception`."""


def within[T](seconds: float, work: Callable[[], T]) -> T | None:
    """The result of `work`, or None if it had to be interrupted. It serves in any thread, unlike an alarm signal."""
    worker = ctypes.c_ulong(threading.get_ident())
    over = threading.Lock()
    over.acquire()

    def watch() -> None:
        wait = min(max(seconds, 0), threading.TIMEOUT_MAX)  # a limit may be infinite
        while not over.acquire(timeout=wait):
            ctypes.pythonapi.PyThreadState_SetAsyncExc(worker, ctypes.py_object(_OutOfTime))
            wait = _REPEAT_SECONDS

    watcher = threading.Thread(target=watch, daemon=True)
    try:
        try:
            watcher.start()
            return work()
        finally:
            over.release()
            watcher.join()  # an interruption that is on its way lands here at the latest
    except _OutOfTime:
        while watcher.is_alive():
            try:  # noqa: SIM105 - entering a context manager could itself be interrupted
                watcher.join()
            except _OutOfTime:
                pass
        return None
