from concurrent.futures import ThreadPoolExecutor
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


def sent_at_once(requests):
    return at_once(*(lambda request=request: http.send(request) for request in requests))
