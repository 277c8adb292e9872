"""Running a job on a Dask cluster, with one session on each worker."""

import contextlib
import logging
import uuid
from concurrent.futures import CancelledError, Future
from typing import Any

import distributed

from clarinet.errors import InputError
from clarinet.tools.folders.jobs import BadFileError, FileResult, Job

logger = logging.getLogger(__name__)

_CONNECTING_SECONDS = 15


class _JobPlugin(distributed.WorkerPlugin):
    """The scheduler gives it to every worker, also to those that join or restart later."""

    def __init__(self, job: Job) -> None:
        self.name, self.job = f"clarinet-{uuid.uuid4().hex}", job

    def teardown(self, worker: distributed.Worker) -> None:
        self.job.close()


class Cluster:
    """The files travel with the tasks, so the workers need no shared disk."""

    def __init__(self, address: str, job: Job) -> None:
        self._address, self._plugin = address, _JobPlugin(job)
        try:
            self._client: Any = distributed.Client(  # type: ignore[no-untyped-call]
                address, timeout=_CONNECTING_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        self._client.register_plugin(self._plugin)

    def threads(self) -> int:
        if not (count := sum(self._client.nthreads().values())):
            logger.warning("The scheduler at %s has no workers; waiting for one", self._address)
        return int(count)

    def submit(self, name: str, content: bytes) -> Future[FileResult]:
        """Not by Dask's executor, which takes a result for an error if its worker then dies."""
        future: Future[FileResult] = Future()

        def deliver(task: Any) -> None:
            try:
                future.set_result(task.result())
            except Exception as error:
                future.set_exception(error)

        task = self._client.submit(_process, self._plugin.name, name, content, pure=False)
        task.add_done_callback(deliver)
        return future

    def result(self, future: Future[FileResult]) -> FileResult:
        try:
            return future.result()
        except distributed.KilledWorker:
            raise BadFileError("it was running each time that several workers died") from None
        except (CancelledError, OSError) as error:
            message = f"lost the scheduler at {self._address}; the same command resumes the job"
            raise InputError(message) from error

    def close(self) -> None:
        with self._client, contextlib.suppress(Exception):  # The scheduler may be gone.
            self._client.unregister_worker_plugin(self._plugin.name)


def _process(plugin: str, name: str, content: bytes) -> FileResult:
    job: Job = distributed.get_worker().plugins[plugin].job  # type: ignore[attr-defined]
    return job(name, content)
