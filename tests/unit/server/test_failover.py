"""Telling from a store's answer that it cannot serve."""

import re

from access import rate_limits, wait_slots
from core import redis as core_redis


def test_the_probe_runs_every_command_that_admits_a_request():
    def commands(*scripts):
        return set(re.findall(r"redis.call\('(\w+)", "".join(scripts)))

    assert commands(rate_limits._ADMIT, wait_slots._TAKE) <= commands(core_redis.PROBE[0])
