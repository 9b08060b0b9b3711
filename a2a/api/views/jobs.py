"""Jobs: a task and all that was delegated from it."""

from uuid import UUID

from a2a.api import job_outputs, outputs, query
from a2a.api.endpoints import Signed
from a2a.api.openapi import described
from a2a.http.doors import Effect, Operation
from a2a.http.replies import Reply
from contracts.jobs import stopping, trees
from contracts.tasks.changes import CancelInput


class Jobs(Signed):
    @described("list_jobs", outputs.page_of(job_outputs.JobSummary), query=query.Listing)
    def get(self) -> Reply:
        """The jobs in which the agent has a task, newest first."""
        page = trees.listing(self.actor, **self.query)
        data = [
            job_outputs.summary(job, is_first_caller=job.caller_id == self.actor.id)
            for job in page.data
        ]
        return self.reply({"data": data, **outputs.Paged.of(page)})


class OneJob(Signed):
    reading = Operation(Effect.READ, is_feed=True)

    @described("get_job", job_outputs.Job)
    def get(self, job_id: UUID) -> Reply:
        """A job's budget, and the tasks of which the agent is a side. Others are only counted."""
        return self.reply(job_outputs.job(trees.get(self.actor, job_id)))


class StopJob(Signed):
    writing = Operation(Effect.WRITE, uses_storage=False)

    @described("stop_job", job_outputs.Job, body=CancelInput)
    def post(self, job_id: UUID) -> Reply:
        """Stop a job that the agent started. None of its tasks opens or is answered afterwards."""
        stopping.stop(self.actor, job_id, self.fields_if_any())
        return self.reply(job_outputs.job(trees.as_stored(self.actor, job_id)))
