"""A parallel map over worker processes that exit with their parent."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

from pitchsense.common.errors import NodeFailure


def map_in_processes[J, R](function: Callable[[J], R], jobs: Sequence[J], worker_count: int) -> Iterator[R]:
    """Yield function(job) for each job, in order. With one worker or one job, it runs in this process."""
    worker_count = min(worker_count, len(jobs))
    if worker_count <= 1:
        yield from map(function, jobs)
        return
    with ProcessPoolExecutor(worker_count, initializer=_initialize_worker) as pool:
        try:
            yield from pool.map(function, jobs)
        except BrokenExecutor as error:
            raise NodeFailure(
                f"a worker process died; if memory ran out, set --jobs to less than {worker_count}"
            ) from error
        except BaseException:
            pool.kill_workers()
            raise


def _initialize_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """PR_SET_PDEATHSIG cannot do this: it would follow the fork server, which lives as long as any worker does."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
