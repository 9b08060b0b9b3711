"""A policy that checks an agent's claims, and claims to check."""

from a2a_comms.guard.claims import verification
from a2a_comms.guard.state import playgrounds
from tests.support.guard.hook_events import OPERATOR

POLICY = f"""
notify = ["sh", "-c", "echo \\"$0\\" >> notices"]
claims = {{ daily_sample = 2, commands = {{ show = ["cat", "a.txt"], peek = ["cat", "../../guard.toml"] }} }}
{OPERATOR}
[profiles.peer]
output = "json"
"""


def claim(kind, **fields):
    return {"kind": kind, **fields}


def at_work(guard):
    caller = guard.write(POLICY).caller()
    playground = playgrounds.prepare(guard.broker.sessions.playground(caller.session))
    (playground / "a.txt").write_text("one\ntwo")
    return caller, playground


def results(caller, *claims):
    return [each.result for each in verification.check_all(caller, claims, "")]
