"""Spreading the steps of a series over Dask's workers, in chunks of time."""

from __future__ import annotations

import contextlib
import functools
import logging
import math
import operator
import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from rfcore.errors import InputError, SetupError
from rfcore.flow import Flow
from rfcore.grid import Grid
from rfcore.times import steps_around

# A chunk also prepares the steps on both sides of it, so short ones waste time. Long ones lose more
# when a worker dies.
SHORTEST_CHUNK, LONGEST_CHUNK, CHUNKS_PER_WORKER = 4, 100, 2
_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class _Parcel:
    """What a worker needs of a flow: how to open its files, or else the steps themselves."""

    token: str
    grid: Grid
    times: np.ndarray
    reopen: Callable[[], Callable[[int], np.ndarray]] | None
    fields: dict[int, np.ndarray]

    def __hash__(self) -> int:
        return hash(self.token)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Parcel) and other.token == self.token


@functools.lru_cache(maxsize=2)
def _opened(parcel: _Parcel) -> Callable[[int], np.ndarray]:
    assert parcel.reopen is not None
    return parcel.reopen()


def _work(
    job: Callable[[Flow, Sequence[int]], _Result], parcel: _Parcel, steps: Sequence[int]
) -> _Result:
    load = _opened(parcel) if parcel.reopen else parcel.fields.__getitem__
    return job(Flow.lazy(load, parcel.grid, parcel.times), steps)


def local_cluster(workers: int) -> Any:
    """A Dask cluster of processes on this machine, which no other machine can reach."""
    import distributed

    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        # Even without a dashboard there is a web server, by default on all interfaces.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        dashboard_address=None,
        memory_limit=None,
        silence_logs=logging.ERROR,
        env={"OMP_NUM_THREADS": str(max((os.cpu_count() or 1) // workers, 1))},
    )


@contextlib.contextmanager
def _client(scheduler: Any, workers: int | None) -> Iterator[Any]:
    if scheduler is not None and workers is not None:
        raise InputError("Give either scheduler or workers, not both.")
    if workers is not None and workers < 1:
        raise InputError(f"workers must be at least 1, not {workers}.")
    try:
        import distributed
    except ImportError as error:
        raise SetupError("Several workers need Dask: pip install 'rfcore[dask]'.") from error
    if isinstance(scheduler, distributed.Client):
        yield scheduler
        return
    with contextlib.ExitStack() as stack:
        if workers is not None:
            scheduler = stack.enter_context(local_cluster(workers))
        yield stack.enter_context(distributed.Client(scheduler, set_as_default=False))


def map_tasks(
    task: Callable[[list[int]], Callable[[], _Result]],
    steps: Sequence[int],
    scheduler: Any,
    workers: int | None,
    *,
    heavy: bool,
    longest: int = LONGEST_CHUNK,
) -> Iterator[_Result]:
    """Yield ``task(chunk)()`` for chunks of ``steps``. The second call is made on a worker.

    ``heavy`` tasks hold data, and so are made only as fast as they are done. Dask gives a dead
    worker's chunk to another.
    """
    with _client(scheduler, workers) as client:
        import distributed

        share = len(steps) / (CHUNKS_PER_WORKER * max(len(client.nthreads()), 1))
        size = int(np.clip(math.ceil(share), SHORTEST_CHUNK, longest))
        running = distributed.as_completed(loop=client.loop)
        try:
            for start in range(0, len(steps), size):
                call = task(list(steps[start : start + size]))
                running.add(client.submit(operator.call, call, pure=False))
                while running.has_ready() or (
                    heavy and running.count() > 2 * len(client.nthreads()) + 2
                ):
                    yield next(running).result()
            for future in running:
                yield future.result()
        except distributed.KilledWorker as error:
            raise SetupError(
                f"Each worker that took one chunk died, perhaps of too little memory: {error}"
            ) from error
        finally:
            client.cancel(list(running.futures))


def map_chunks(
    job: Callable[[Flow, Sequence[int]], _Result],
    flow: Flow,
    steps: Sequence[int],
    reach: int,
    scheduler: Any = None,
    workers: int | None = None,
) -> Iterator[_Result]:
    """Yield ``job(flow, chunk)`` for chunks of ``steps``, as they are finished.

    ``job`` may read ``reach`` steps to each side.
    """
    token = uuid.uuid4().hex

    def task(chunk: list[int]) -> Callable[[], _Result]:
        needed = {k for step in chunk for k in steps_around(step, reach, len(flow))}
        fields = {} if flow.reopen else {step: flow[step] for step in needed}
        parcel = _Parcel(token, flow.grid, flow.times, flow.reopen, fields)
        return functools.partial(_work, job, parcel, chunk)

    return map_tasks(task, steps, scheduler, workers, heavy=not flow.reopen)
