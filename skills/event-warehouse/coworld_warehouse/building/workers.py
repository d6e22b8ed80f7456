"""Where shards are built: in this process, in local ones, or on a Dask cluster, each behind an `Executor`."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from coworld_shared.errors import InputError


@dataclass(frozen=True)
class Workers:
    """`count` local processes (default: one a core, up to 8), or the cluster at `scheduler`."""

    count: int | None = None
    scheduler: str | None = None

    @contextmanager
    def start(self, *, worth_it: bool) -> Iterator[tuple[Executor, int]]:
        """An executor and its width. Starting a process costs about a second, which a small job is not worth."""
        width = self.count or min(8, os.cpu_count() or 1)
        if self.scheduler:
            with _cluster(self.scheduler) as (remote, width):
                yield remote, width
        elif width == 1 or not worth_it:
            yield _Here(), 1
        else:
            pool = _Pool(width, multiprocessing.get_context("spawn"), _end_with_parent)
            try:
                yield pool, width
            except BaseException:
                for process in multiprocessing.active_children():
                    process.kill()
                raise
            finally:
                pool.shutdown(cancel_futures=True)


class _Here(Executor):
    def submit(self, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        done: Future[Any] = Future()
        done.set_result(work(*args, **kwargs))
        return done


class _Pool(ProcessPoolExecutor):
    """Ctrl-C reaches every process, and a worker that is starting or idle would answer it with a traceback."""

    def submit(self, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        with _interrupts(allowed=False):  # a worker is started here, and inherits this
            return super().submit(_interruptible, work, *args, **kwargs)


def _interruptible(work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with _interrupts(allowed=True):
        return work(*args, **kwargs)


@contextmanager
def _interrupts(*, allowed: bool) -> Iterator[None]:
    """One that is not allowed waits until it is."""
    if os.name != "posix":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_UNBLOCK if allowed else signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _end_with_parent() -> None:
    """A worker whose parent was killed would otherwise wait for work for ever."""

    def wait() -> None:
        parent = multiprocessing.parent_process()
        if parent:
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Executor, int]]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. Install the `distributed` extra, or add `--with distributed` to uv run."
        ) from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Start one, or drop --scheduler."
        ) from error
    with client:
        width = sum(client.nthreads().values())
        if not width:
            raise InputError(f"The Dask cluster at {address} has no workers. Start some, or drop --scheduler.")
        yield client.get_executor(pure=False), width
