"""Reading what a contract's page holds."""

import re


def turns_in(page):
    return [int(number) for number in re.findall(r'id="turn-(\d+)"', page.text)]


def cursor_in(page):
    return "&".join(map("=".join, re.findall(r'name="(\w+)" value="(\d+)"', page.text)))
