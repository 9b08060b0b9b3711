"""Texts that are easily changed on their way, and what arrived of them."""

import pytest

TEXTS = [
    "one\ntwo\n",
    "one\r\ntwo\r\n",
    "one\rtwo\r",
    "\n\n  indented\t\nand trailing  \n \n\n",
    "no final line break ",
    "\x0cform feed\u2028e\u0301\u00a0\ufeff\U0001f600\n\x1b[0m\n",
]


@pytest.fixture
def texts_received(connect, beta):
    return lambda contract: [each.content["text"] for each in connect(beta).messages(contract)]
