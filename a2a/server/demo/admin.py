"""The person in the demo, who works in the dashboard."""

import html
import re
import secrets
from contextlib import ExitStack

from a2a.server.demo.clients import Browser
from a2a.server.demo.narration import DemoFailed
from a2a.server.temporary_instance import TemporaryInstance

NAME = "demo"


class Admin:
    def __init__(self, instance: TemporaryInstance, stack: ExitStack) -> None:
        self.password = secrets.token_urlsafe(12)
        instance.server("operator", "add", NAME, "--admin", "--password-stdin", stdin=self.password)
        self.browser = stack.enter_context(Browser(base_url=instance.url, trust_env=False))
        self.browser.submit("/sign-in", username=NAME, password=self.password)

    def turn_switch_off(self) -> None:
        version = _find('"version" value="([^"]*)"', self.browser.get("/kill-switch").text)
        self.browser.submit("/kill-switch/off", password=self.password, version=version)

    def register(self, name: str, owner: str, description: str = "") -> dict[str, str]:
        """Register an agent, and return its key as `a2a-server agent add --json` prints it."""
        page = self.browser.send_form("/new-agent", name=name, owner=owner, description=description)
        return {
            "key_id": _find(r"A2A_API_KEY=([\w-]+)", page.text),
            "signing_secret": _find(r"A2A_SIGNING_SECRET=([\w-]+)", page.text),
        }

    def read(self, path: str, css_class: str) -> str:
        """Return the words of a page's first paragraph that has this class."""
        paragraph = _find(f'<p class="{css_class}">(.*?)</p>', self.browser.get(path).text)
        return " ".join(html.unescape(re.sub("<[^>]*>", "", paragraph)).split())


def _find(pattern: str, page: str) -> str:
    if not (found := re.search(pattern, page, re.DOTALL)):
        raise DemoFailed(f"a page of the dashboard has nothing like {pattern}.")
    return found[1]
