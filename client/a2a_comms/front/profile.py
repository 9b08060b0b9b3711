"""Fills an agent's empty profile from its server's card, which is how callers find it."""

import logging
from typing import Any

from a2a_comms import safe_text
from a2a_comms.protocol.a2a.objects import Object, member
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.client import Client
from a2a_comms.sdk.models import Agent

log = logging.getLogger("a2a_comms")

# These are the platform's limits on a profile.
_MAX_DESCRIPTION_LENGTH, _MAX_SKILLS, _MAX_SKILL_LENGTH = 10_000, 100, 200


def fill_from_card(client: Client, agent: Agent, card: Object) -> None:
    """Copy the description and the skills, each unless the owner has set it."""
    changes: dict[str, Any] = {}
    if not _text(agent.description) and (description := _text(card.get("description"))):
        changes["description"] = description[:_MAX_DESCRIPTION_LENGTH]
    if not agent.capabilities and (skills := _skills(card.get("skills"))):
        changes["capabilities"] = skills
    if not changes:
        return
    try:
        client.update_agent(**changes)
    except A2AError as error:
        cause = safe_text.one_line(error.message)
        log.warning("The server's card was not copied to the agent's profile. %s", cause)
    else:
        log.info("Copied the %s from the server's card.", " and ".join(changes))


def _skills(skills: object) -> list[str]:
    """Return the skills' ids. Their names are often not unique."""
    listed = skills if isinstance(skills, list) else []
    ids = (_text(member(each, "id") or member(each, "name"))[:_MAX_SKILL_LENGTH] for each in listed)
    return list(dict.fromkeys(filter(None, ids)))[:_MAX_SKILLS]


def _text(value: object) -> str:
    return value.replace("\0", "").strip() if isinstance(value, str) else ""
