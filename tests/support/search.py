from urllib.parse import urlencode

from oversight.search import indexing
from tests.support.peer import ok


def search(peer, q, **parameters):
    """Index what has been sent, as the worker would, and search."""
    indexing.index_new()
    return ok(peer.get(f"/search?{urlencode({'q': q, **parameters})}"))


def turns(peer, q, **parameters):
    return [hit["turn_number"] for hit in search(peer, q, **parameters)["data"]]


def marked(hit):
    return [hit["excerpt"][each["start"] : each["end"]] for each in hit["highlights"]]


def say(peer, contract, *texts):
    return [ok(peer.send(contract, {"text": text}))["id"] for text in texts]
