"""Running jobs ahead of a loop that uses their results."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import torch

from rfcore.memory import share_one_heap

_Result = TypeVar("_Result")
Submit = Callable[..., Future[Any]]


def _run_now(job: Callable[..., _Result], *arguments: Any) -> Future[_Result]:
    done: Future[_Result] = Future()
    done.set_result(job(*arguments))
    return done


def _take_threads(count: int) -> None:
    # A thread's first call would otherwise set its count to that of the process, later.
    torch.get_num_threads()
    torch.set_num_threads(count)


@contextlib.contextmanager
def crew(threads: int) -> Iterator[Submit]:
    """Threads that share out torch's own, and start jobs in order. With 0, jobs run at once."""
    if not threads:
        yield _run_now
        return
    if threads > 1:
        share_one_heap()
    before = torch.get_num_threads()
    pool = ThreadPoolExecutor(threads, "rfcore", _take_threads, (max(before // threads, 1),))
    try:
        yield pool.submit
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(before)


def in_order(jobs: Iterator[Future[_Result]], ahead: int) -> Iterator[_Result]:
    """The results of jobs, of which ``ahead`` more are started than have been asked for."""
    started: deque[Future[_Result]] = deque()
    while True:
        try:
            started.append(next(jobs))
        except Exception as end:
            # Whatever stops the jobs, the results before it still count.
            while started:
                yield started.popleft().result()
            if isinstance(end, StopIteration):
                return
            raise
        if len(started) > ahead:
            yield started.popleft().result()
