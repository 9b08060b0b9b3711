"""The endpoints for jobs: a task and all that was delegated from it."""

from a2a_comms.sdk.models import Job, JobSummary, Page
from a2a_comms.sdk.transport import calls
from a2a_comms.sdk.transport.calls import Call, endpoint, segment


class JobEndpoints:
    @endpoint
    def job(self, id: str) -> Call[Job]:
        """A job, with the tasks that this agent is a side of. Any other task is only counted."""
        return calls.get(_path(id), Job)

    @endpoint
    def jobs_page(
        self, *, id_prefix: str | None = None, page: int | None = None, per_page: int | None = None
    ) -> Call[Page[JobSummary]]:
        return calls.get_page(
            "/jobs", JobSummary, id_prefix=id_prefix, page=page, per_page=per_page
        )

    @endpoint
    def stop_job(
        self, id: str, reason: str | None = None, *, idempotency_key: str | None = None
    ) -> Call[Job]:
        """Cancel every open task of a job, as the caller of its first task."""
        return calls.action(f"{_path(id)}/stop", Job, idempotency_key, reason=reason)


def _path(id: str) -> str:
    return f"/jobs/{segment(id, 'job id')}"
