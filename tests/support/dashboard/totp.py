"""Setting up an authenticator app."""

import re

from tests.support.browser import PASSWORD, totp_code


def enrol(browser):
    """Gives the app's secret and the recovery codes. The code of the present step is then spent."""
    assert browser.submit("/account/totp", password=PASSWORD).status_code == 302
    secret = re.search(r"secret=([A-Z2-7]+)", browser.get("/account/totp/confirm").text)[1]
    page = browser.submit("/account/totp/confirm", code=totp_code(secret))
    return secret, re.search("<pre>(.*?)</pre>", page.text, re.DOTALL)[1].split()
