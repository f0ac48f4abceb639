"""Maps a function over items, on local threads or on a Dask cluster.

Threads suffice locally, because the hot loops release the GIL; each process would repeat the
imports.
"""

import logging
import os
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib import import_module, metadata
from threading import TIMEOUT_MAX, Event
from typing import Any, Self

from threadpoolctl import threadpool_limits

from cryctl import __version__
from cryctl.errors import CryctlError, UsageError, require_extra
from cryctl.plugin.registry import get_registry

_PENDING_PER_THREAD = 4
_CONNECT_TIMEOUT_S = 15
_FIRST_WORKER_TIMEOUT_S = 30
# A batch system may take minutes to replace workers, and giving up then would discard work.
_REPLACEMENT_WORKER_TIMEOUT_S = 600
_POLL_INTERVAL_S = 0.5

_log = logging.getLogger(__name__)


class Workers:
    """A context that limits threads to ``jobs``, or sends the work to a Dask ``scheduler``."""

    def __init__(self, jobs: int | None = None, scheduler: str | None = None):
        if jobs is not None and jobs < 1:
            raise UsageError(f"--jobs must be at least 1, not {jobs}.")
        self.jobs = jobs or os.process_cpu_count() or 1
        self.remote = scheduler is not None
        self._scheduler = scheduler
        self._stop_event = Event()
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        if self._scheduler is not None:
            self._cluster = self._resources.enter_context(_connect_cluster(self._scheduler))
        # With BLAS on one thread, sums keep their order and results do not depend on --jobs.
        self._resources.enter_context(threadpool_limits(1))
        self._executor = ThreadPoolExecutor(self.jobs)
        self._resources.callback(self._executor.shutdown, cancel_futures=True)
        return self

    def __exit__(self, *error: Any) -> None:
        self._stop_event.set()
        self._resources.__exit__(*error)

    def check_stopped(self) -> None:
        """Raise, in a local thread, once the run has been interrupted or has failed."""
        if self._stop_event.is_set():
            raise CryctlError("The run was stopped.")

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Yield the results in order, reading only a few items ahead so that memory is bounded.

        For a cluster, ``function`` and the items must be picklable. ``function`` is sent once.
        """
        if self.remote:
            return self._cluster.map(function, items)
        return self.map_locally(function, items, _PENDING_PER_THREAD)

    def map_locally[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item], per_thread: int = 1
    ) -> Iterator[Result]:
        """Like ``map``, but always on local threads, with ``per_thread`` pending items each."""
        if self.jobs == 1:
            return map(function, items)
        # polars installs a signal handler under which a wait with no timeout ignores Ctrl-C.
        return self._executor.map(
            function, items, timeout=TIMEOUT_MAX / 2, buffersize=per_thread * self.jobs
        )


class _DaskCluster:
    """A Dask client that verifies its workers' versions, and times out if there are none."""

    def __init__(self, client: Any, address: str):
        self._client, self._address = client, address
        self._find_mismatch = _create_version_check()
        self._verified_workers: set[str] = set()
        self._wait_for_worker(_FIRST_WORKER_TIMEOUT_S)

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        # Not Executor.map, whose buffer cannot grow with the cluster and which cannot poll.
        # As a task rather than scattered data, `function` is sent again if its worker dies.
        shared_function = self._submit(lambda: function)
        pending: deque[Any] = deque()
        for item in items:
            pending.append(self._submit(partial(_call_single_threaded, item), shared_function))
            while len(pending) >= _PENDING_PER_THREAD * max(1, self._verify_workers()):
                yield self._wait_for_result(pending.popleft())
        while pending:
            yield self._wait_for_result(pending.popleft())

    def _submit(self, task: Callable[..., Any], *futures: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(task, *futures, key=f"cryctl-{os.urandom(8).hex()}")

    def _verify_workers(self) -> int:
        """Check the versions of any worker that has joined. Return the total thread count."""
        thread_counts = self._client.nthreads()
        if new_workers := list(thread_counts.keys() - self._verified_workers):
            # A worker that dies meanwhile returns an exception, which is no mismatch.
            mismatches = self._client.run(
                self._find_mismatch, workers=new_workers, on_error="return"
            )
            for worker, mismatch in mismatches.items():
                if isinstance(mismatch, str):
                    raise CryctlError(
                        f"The worker {worker} has {mismatch}. Install the same versions everywhere."
                    )
            self._verified_workers.update(new_workers)
        return sum(thread_counts.values())

    def _wait_for_result(self, future: Any) -> Any:
        while not future.done():
            with suppress(TimeoutError):
                future.exception(timeout=_POLL_INTERVAL_S)
                break
            self._wait_for_worker(_REPLACEMENT_WORKER_TIMEOUT_S)
        self._verify_workers()
        return future.result()

    def _wait_for_worker(self, timeout_s: float) -> None:
        if self._verify_workers():
            return
        _log.warning("The cluster at %s has no workers. Waiting %g s.", self._address, timeout_s)
        deadline = time.monotonic() + timeout_s
        while not self._verify_workers():
            if time.monotonic() >= deadline:
                raise CryctlError(
                    f"The cluster at {self._address} has had no workers for {timeout_s:g} s; "
                    f"expected at least 1. Start one with: dask worker {self._address}"
                )
            time.sleep(_POLL_INTERVAL_S)


def _create_version_check() -> Callable[[], str | None]:
    """Return a function that describes how a worker's versions differ from these, if they do.

    It is a closure, so it is pickled by value and runs on a worker with any cryctl, or none.
    """
    expected = {"cryctl": __version__}
    for package in {entry.package for entry in get_registry().entries} - {"cryctl"}:
        with suppress(metadata.PackageNotFoundError):
            expected[package] = metadata.version(package)

    def find_mismatch() -> str | None:
        for package, version in expected.items():
            is_host = package == "cryctl"
            try:
                actual = (
                    import_module(package).__version__ if is_host else metadata.version(package)
                )
            except ImportError:
                return f"no {package}; expected {version}"
            if actual != version:
                return f"{package} {actual}; expected {version}"
        return None

    return find_mismatch


def _call_single_threaded[Item, Result](item: Item, function: Callable[[Item], Result]) -> Result:
    with threadpool_limits(1):
        return function(item)


@contextmanager
def _connect_cluster(address: str) -> Iterator[_DaskCluster]:
    with require_extra("cluster", "--scheduler"):
        import distributed
        from distributed.client import FutureCancelledError
        from distributed.comm.core import CommClosedError
    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CryctlError(f"No Dask scheduler answers at {address}: {error}") from error
    try:
        with client:
            yield _DaskCluster(client, address)
    except (dask.KilledWorker, FutureCancelledError, CommClosedError) as error:
        raise CryctlError(f"The cluster at {address} could not finish the work: {error}") from error
