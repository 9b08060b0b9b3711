"""Gives a feed's event to each output in turn, and returns only when the cursor may move."""

import time
from collections.abc import Callable
from pathlib import Path

from a2a_comms.agent.cursor import set_aside
from a2a_comms.cli.relay.errors import EventFailed, OutputDown
from a2a_comms.cli.relay.options import Outputs
from a2a_comms.sdk.models import Event
from a2a_comms.sdk.transport.retries import back_off
from a2a_comms.terminal import output

_MAX_PAUSE_SECONDS = 60


def deliver(event: Event, outputs: Outputs, tries: int, set_aside_path: Path) -> None:
    for each in outputs.values():
        for attempt in range(1, tries + 1):
            try:
                _send_through_outage(each, event)
                break
            except EventFailed as failure:
                if attempt == tries:
                    give_up(event, failure, set_aside_path)
                else:
                    output.note(f"{failure.message} That was try {attempt} of {tries}.")
                    time.sleep(min(2 ** (attempt - 1), _MAX_PAUSE_SECONDS))


def give_up(event: Event, failure: EventFailed, path: Path) -> None:
    set_aside(path, event, failure.message)
    output.warn(f"{failure.message} The {event.event} event is set aside in {path}.")


def _send_through_outage(send: Callable[[Event], None], event: Event) -> None:
    failures = 0
    while True:
        try:
            return send(event)
        except OutputDown as down:
            if not failures:
                output.warn(f"{down.message} Trying until it works.")
            failures += 1
            time.sleep(back_off(failures, down.retry_after))
