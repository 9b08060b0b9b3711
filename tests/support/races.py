from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Barrier

from tests.support.peer import http


def at_once(*calls):
    """Run the calls in threads that start together, and give their results in order."""
    barrier = Barrier(len(calls))

    def run(call):
        barrier.wait()
        return call()

    with ThreadPoolExecutor(len(calls)) as threads:
        return list(threads.map(run, calls))


@contextmanager
def holding(instance, statement, *parameters):
    """Hold a lock, in order to stop a request at a known place."""
    with instance.connect("superuser") as holder, holder.transaction():
        holder.execute(statement, parameters)
        yield holder


def sent_at_once(requests):
    return at_once(*(lambda request=request: http.send(request) for request in requests))
