"""Starts or joins a Dask cluster, and turns its failures into messages."""

import logging
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, contextmanager
from numbers import Integral
from typing import Any
from weakref import WeakKeyDictionary

from convexdsl import activity
from convexdsl.errors import ModelError
from convexdsl.limits import MAX_LOCAL_WORKERS

try:
    import dask
    import distributed
except ImportError:
    raise ModelError(
        "a cluster needs Dask, which is not installed", hint="pip install 'dask[distributed]'"
    ) from None

Future = Any

_LOOPBACK = "127.0.0.1"
# A terminal sends it to the workers too, and the client still needs them for its best point.
_IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"
_CONNECT_SECONDS = 4.0
_WORKERLESS_SECONDS = 30.0  # long enough for a lost worker to be restarted
_QUEUED_A_WORKER = 4
_POLL_SECONDS = 0.1  # Ctrl-C and the time limit get through between waits


class Cluster:
    """A client, and what its workers keep from one point of a sweep to the next."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._homes: WeakKeyDictionary[Future, str] = WeakKeyDictionary()
        self.kept: dict[Any, Any] = {}

    def workers(self) -> list[str]:
        """Their addresses, once there is one."""
        deadline = time.monotonic() + _WORKERLESS_SECONDS
        while not (found := sorted(self._threads())):
            if time.monotonic() > deadline:
                message = f"the cluster has had no worker for {_WORKERLESS_SECONDS:g} seconds"
                raise ModelError(message, hint="start one with `dask worker ADDRESS`")
            time.sleep(_POLL_SECONDS)
        return found

    def submit(self, function: Callable[..., Any], *arguments: Any, near: str = "") -> Future:
        """The scheduler keeps the call, and makes it again if its result is lost with a worker.

        A call stays near its first argument. Left to itself, Dask deals out calls that are many and
        share few arguments without regard to where those lie, and the data would follow them.
        """
        if not near and arguments and isinstance(arguments[0], distributed.Future):
            near = self._homes.get(arguments[0], "")
        placing = {"workers": [near], "allow_other_workers": True} if near else {}
        with self._connected():
            future = self._client.submit(function, *arguments, pure=False, **placing)
        self._homes[future] = near
        return future

    def send(self, value: Any, near: str = "") -> Future:
        """Unlike scattered data, this outlives its worker."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.submit(_opened, _Parcel(value), near=near)

    def gather(self, futures: Sequence[Future]) -> list[Any]:
        """Raises what a task raised, as soon as it does."""
        with self._connected():
            for future in futures:
                while not _ends_soon(future):
                    self.workers()
                    self._client.gather([f for f in futures if f.status == "error"][:1])
            return self._client.gather(list(futures))

    def mapped(self, task: Callable[..., Any], shared: Any, items: Iterable[Any]) -> Iterator[Any]:
        """task(shared, item) for each, in order. Only a few are queued, so a stop is prompt."""
        queued: deque[Future] = deque()
        held, room = self.send(shared), _QUEUED_A_WORKER * len(self.workers())
        for item in items:
            queued.append(self.submit(task, held, self.send(item)))
            if len(queued) >= room:
                yield from self.gather([queued.popleft()])
        while queued:
            yield from self.gather([queued.popleft()])

    def _threads(self) -> dict[str, int]:
        with self._connected():
            return self._client.nthreads()

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker:
            hint = "they may have run out of memory: use more workers, or larger ones"
            raise ModelError("several workers in turn died on the same data", hint=hint) from None
        except ModelError:
            raise
        except Exception as failure:
            if self._client.status == "running" and not isinstance(
                failure, CancelledError | distributed.comm.CommClosedError
            ):
                raise
            raise ModelError("the connection to the cluster's scheduler is lost") from None


def _ends_soon(future: Future) -> bool:
    try:
        future.exception(_POLL_SECONDS)
    except TimeoutError:
        return False
    return True


class _Parcel:
    """Keeps Dask from searching through a value for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _opened(parcel: _Parcel) -> Any:
    return parcel.value


@contextmanager
def connected(workers: int | None, scheduler: str | None, client: Any) -> Iterator[Cluster]:
    """Exactly one of the three is given. What is started here ends here."""
    if sum(choice is not None for choice in (workers, scheduler, client)) > 1:
        hint = "--workers starts a cluster, and --scheduler or a client joins one"
        raise ModelError("give only one of workers, scheduler and client", hint=hint)
    with ExitStack() as stack:
        with activity.doing("reaching the cluster"):
            if workers is not None:
                client = stack.enter_context(local_client(workers))
            elif scheduler is not None:
                client = stack.enter_context(closing(_joined(scheduler)))
            elif not isinstance(client, distributed.Client):
                raise ModelError(f"client must be a Dask Client, not a {type(client).__name__}")
        yield Cluster(client)


@contextmanager
def local_client(workers: int) -> Iterator[Any]:
    """Of worker processes with a thread each. Every port is on the loopback interface."""
    if not isinstance(workers, Integral) or not 1 <= workers <= MAX_LOCAL_WORKERS:
        wanted = f"a count from 1 to {MAX_LOCAL_WORKERS}"
        raise ModelError(f"--workers (workers in Python) must be {wanted}, not {workers!r}")
    # Dask opens HTTP ports even without a dashboard, so they are left with no pages.
    quiet = {f"distributed.{part}.http.routes": [] for part in ("scheduler", "worker")}
    with ExitStack() as stack:
        with dask.config.set(quiet | {"distributed.worker.profile.enabled": False}):
            try:
                cluster = distributed.LocalCluster(
                    n_workers=int(workers),
                    threads_per_worker=1,
                    host=_LOOPBACK,
                    scheduler_port=0,
                    dashboard_address=None,
                    worker_dashboard_address=None,
                    scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},
                    memory_limit=0,
                    preload=[_IGNORE_CTRL_C],
                    silence_logs=logging.CRITICAL,
                )
            except (OSError, RuntimeError) as failure:
                hint = 'a script must start it under `if __name__ == "__main__":`'
                raise ModelError(f"the workers did not start: {failure}", hint=hint) from None
        stack.enter_context(cluster)
        yield stack.enter_context(closing(distributed.Client(cluster, set_as_default=False)))


def _joined(address: str) -> Any:
    hint = "an address is like tcp://HOST:8786, as `dask scheduler` prints it"
    if not isinstance(address, str) or not address.strip():
        raise ModelError(f"--scheduler needs an address, not {address!r}", hint=hint)
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as failure:
        reason = "nothing answers there" if isinstance(failure, OSError) else failure
        message = f"cannot reach a scheduler at {address}: {reason}"
        raise ModelError(message, hint=hint) from None
