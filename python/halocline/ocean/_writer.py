"""Writes files on a thread of its own, while the model takes its next steps.

A *job* is a generator, which runs on that thread. Only the caller's thread may use
MPI, so a job yields a function wherever its ranks must meet. The function is called on
the caller's thread once all ranks have yielded it, and the job is sent its result.
"""

import contextlib
import os
import queue
import sys
import threading
from collections.abc import Callable, Generator, Iterable
from types import TracebackType
from typing import Any, TypeAlias, TypeVar

from .._mpi import together
from .._warn import warn
from ._ranks import from_each, is_first

_T = TypeVar("_T")
Job: TypeAlias = Generator[Callable[[], Any], Any, _T]

# By process, since a forked one has no threads of its parent's.
_queues: dict[int, "queue.SimpleQueue[_Task]"] = {}


def _serve(tasks: "queue.SimpleQueue[_Task]") -> None:
    while True:
        tasks.get().perform()


def _queue() -> "queue.SimpleQueue[_Task] | None":
    """The thread's. There may be none while Python exits."""
    if sys.is_finalizing():
        return None
    if os.getpid() not in _queues:
        tasks: queue.SimpleQueue[_Task] = queue.SimpleQueue()
        thread = threading.Thread(
            target=_serve, args=[tasks], name="writer", daemon=True
        )
        try:
            thread.start()
        except RuntimeError:
            return None
        _queues.setdefault(os.getpid(), tasks)
    return _queues[os.getpid()]


class _Task:
    """Work for the thread, which takes it in order.

    Ctrl-C can leave the locks of a `Future` held, but not a bare lock or this queue.
    """

    def __init__(self, work: Callable[[], Any]) -> None:
        self._work: Callable[[], Any] | None = work
        self._result: Any = None
        self.error: BaseException | None = None
        self._running = threading.Lock()
        self._running.acquire()
        if tasks := _queue():
            tasks.put(self)
        else:
            self.perform()

    def perform(self) -> None:
        try:
            self._result = self._work and self._work()
        except BaseException as error:
            self.error = error
        self._work = None
        self._running.release()

    def is_done(self) -> bool:
        return not self._running.locked()

    def result(self) -> Any:
        with self._running:
            error, self.error = self.error, None
        if error is not None:
            raise error
        return self._result


def on_thread(work: Callable[[], _T]) -> _T:
    """Waits for `work`, which follows all earlier work and is safe from Ctrl-C."""
    result: _T = _Task(work).result()
    return result


def on_each(comm: Any, work: Callable[[], _T]) -> Job[list[_T]]:
    """Gives every rank's result. An error ends the job once all have stopped work."""
    result, failure = None, None
    try:
        result = work()
    except Exception as error:
        failure = error

    def meet() -> list[_T]:
        with together(comm):
            if failure is not None:
                raise failure
        return from_each(comm, result)

    results: list[_T] = yield meet
    return results


def on_first(comm: Any, work: Callable[[], _T]) -> Job[_T]:
    """As `on_each`, for work that the first rank does for all."""
    results: list[Any] = yield from on_each(comm, work if is_first(comm) else tuple)
    first: _T = results[0]
    return first


def side_by_side(jobs: Iterable[Job[None]]) -> Job[None]:
    """One job of several, so that none waits for another's meetings."""
    with contextlib.ExitStack() as stack:
        replies: dict[Job[None], Any] = {
            stack.enter_context(contextlib.closing(job)): None for job in jobs
        }
        while True:
            asked = {}
            for job, reply in replies.items():
                with contextlib.suppress(StopIteration):
                    asked[job] = job.send(reply)
            if not asked:
                return
            replies = yield lambda: {j: meet() for j, meet in asked.items()}  # noqa: B023


class Writer:
    """Sees one job at a time through. It is a context, and all its uses are collective.

    An error that leaves the context may be one rank's alone. So a job that has yet to
    meet other ranks is then closed, and takes back what it has begun.
    """

    def __init__(self, comm: Any) -> None:
        self._comm = comm
        self._job: Job[Any] | None = None
        self._task: _Task | None = None
        self.result: Any = None

    def __enter__(self) -> "Writer":
        # A second Ctrl-C may have left a job under way.
        if os.getpid() in _queues:
            on_thread(tuple)
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            if error is None:
                self.finish()
        finally:
            task = self._task
            self._drop_job()
            if task is not None and task.error is not None:
                warn(f"a file could not be written either: {task.error}")

    @property
    def awaits_ranks(self) -> bool:
        """Whether the job gets on only as `poll` is called."""
        return self._comm is not None and self._job is not None

    def start(self, job: Job[Any]) -> None:
        self.finish()
        self._job = job
        self._resume(job, None)

    def poll(self) -> None:
        """Lets the job go on if all ranks are ready, and raises its error if any."""
        if self._task and all(from_each(self._comm, self._task.is_done())):
            self._meet()

    def finish(self) -> None:
        while self._task:
            self._meet()

    def _resume(self, job: Job[Any], reply: Any) -> None:
        def advance() -> Callable[[], Any] | None:
            try:
                meet = job.send(reply)
                while self._comm is None:
                    meet = job.send(meet())
            except StopIteration as end:
                self.result = end.value
                return None
            except BaseException:
                job.close()
                raise
            return meet

        self._task = _Task(advance)

    def _meet(self) -> None:
        assert self._task is not None and self._job is not None
        try:
            with together(self._comm):
                meet = self._task.result()
            if meet is None:
                self._job = self._task = None
            else:
                self._resume(self._job, meet())
        except Exception:
            self._drop_job()
            raise

    def _drop_job(self) -> None:
        if self._job is not None:
            on_thread(self._job.close)
        self._job = self._task = None


def complete(comm: Any, job: Job[_T]) -> _T:
    """Collective. Waits for the whole of a job."""
    with Writer(comm) as writer:
        writer.start(job)
    result: _T = writer.result
    return result
