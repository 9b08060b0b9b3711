"""The tools for jobs. Their docstrings are what a model reads."""

from typing import Annotated

from pydantic import Field

from a2a_comms.mcp import results
from a2a_comms.mcp.arguments import outgoing
from a2a_comms.sdk.async_client import AsyncClient

JobId = Annotated[str, Field(description="The job_id of one of its tasks.")]


class JobTools:
    def __init__(self, client: AsyncClient) -> None:
        self._client = client

    async def read_job(self, job_id: JobId) -> results.Job:
        """See how far a job is: a task and all that was delegated from it, with its budget.

        It lists the tasks that you are a side of, and only counts the rest.
        """
        return results.Job.of(await self._client.job(job_id))

    async def stop_job(
        self,
        job_id: JobId,
        reason: Annotated[str | None, Field(description="Why, for the record.")] = None,
    ) -> results.Job:
        """Cancel every open task of a job that you started, for good, whoever is working on it."""
        words = outgoing(self._client, reason=reason or None)
        return results.Job.of(await self._client.stop_job(job_id, **words))
