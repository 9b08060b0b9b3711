"""A plan is work of several requests, written once as a generator that either client can run."""

from collections.abc import Callable, Generator
from typing import Any, Generic, TypeVar

from a2a_comms.sdk.transport.calls import Call

T = TypeVar("T")

#: A request to make, seconds to sleep, or a function that blocks.
Step = Call[Any] | float | Callable[[], Any]
#: Each step's result is sent back into it, and each step's error is raised inside it.
Plan = Generator[Step, Any, T]


class PlanRun(Generic[T]):
    """Until `step` is None: do it, and report to `done` or `failed`. Then `result` is set."""

    result: T

    def __init__(self, plan: Plan[T]) -> None:
        self._plan = plan
        self.done(None)

    def done(self, outcome: object) -> None:
        self._advance(lambda: self._plan.send(outcome))

    def failed(self, error: BaseException) -> None:
        self._advance(lambda: self._plan.throw(error))

    def _advance(self, resume: Callable[[], Step]) -> None:
        self.step: Step | None
        try:
            self.step = resume()
        except StopIteration as end:
            self.step, self.result = None, end.value
