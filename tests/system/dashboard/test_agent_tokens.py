import html
import json
import re
import subprocess

from tests.support.instance import eventually
from tests.support.peer import ok
from tests.support.programs.tools import path_with


def test_the_call_on_an_agents_page_works_as_pasted(member, own, beta):
    page = member.get(f"/agents/{own.name}").text
    script = html.unescape(re.search(r"<pre>(curl .*?)</pre>", page, re.DOTALL)[1])
    env = {"PATH": path_with("curl"), "A2A_TOKEN": ok(beta.post("/agents/me/tokens"))["token"]}

    with subprocess.Popen(["sh", "-c", script], env=env, stdout=subprocess.PIPE) as curl:
        [contract] = eventually(lambda: ok(own.get("/contracts"))["data"])
        ok(own.act("accept", contract["id"]))
        ok(own.send(contract["id"], {"text": "Hi"}, reply_to=own.messages(contract["id"])[0]["id"]))
        task = json.loads(curl.communicate(timeout=60)[0])["task"]

    assert task["artifacts"][0]["parts"] == [{"text": "Hi"}]
