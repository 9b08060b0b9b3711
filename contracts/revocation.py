"""Revoking a key or a token, which ends all that it set up. Otherwise a thief would keep a way in.

Each function locks the agent first, so nothing can be set up between finding the dependents and
ending them. A stream needs no step here, because it checks its credential every second.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from django.db.models import Q
from django.utils import timezone

from access import agents, storage_limit
from access.credentials import join_links, keys, tokens
from access.credentials.keys import NewKey
from access.models import WORKS, Agent, Key, Token, with_faults
from access.write_gate import writing_as
from audit import trail
from audit.actions import Action
from contracts import approvals
from contracts.models import LONG_COLUMNS, Contract, HeldRequest
from core import db, locks
from core.actors import Actor, Kind
from core.refusals import Code, Refusal
from core.scopes import acting_as, system_scope
from webhooks import feed, subscriptions
from webhooks.models import Webhook

Credential = Key | Token

# A webhook that is off for failing counts too, so that its owner is warned to change its secret.
_NOT_YET_ENDED = Q(is_active=True) | Q(needs_new_secret=False)


@dataclass(frozen=True, slots=True)
class Dependents:
    """What ends with a credential."""

    keys: list[Key]
    tokens: list[Token]
    webhooks: list[Webhook]
    push_addresses: list[Webhook]
    held_requests: list[HeldRequest]

    def summary(self) -> dict[str, Any]:
        """Return the dependents as the API shows them."""
        return {
            "keys": [key.id for key in self.keys],
            "tokens": [token.id for token in self.tokens],
            "webhooks": [webhook.url for webhook in self.webhooks],
            "push_addresses": len(self.push_addresses),
            "held_requests": len(self.held_requests),
        }


def preview(actor: Actor, credential: Credential, *, alone: bool = False) -> Dependents:
    """Return what would end with the credential, if the actor revoked it now."""
    with acting_as(actor):
        agent = credential.agent
        if isinstance(credential, Token):
            return _set_up_by(agent, [credential], [])
        # An agent's own revocation ends no other key, or a thief could lock the owner out.
        made = [] if alone or actor.kind is Kind.AGENT else keys.made_by(credential)
        return _set_up_by(agent, keys.with_replaced(agent, [credential, *made]), made)


def preview_all(actor: Actor, agent: Agent) -> Dependents:
    """Return all of the agent's credentials and all that is set up for it, by anyone."""
    with acting_as(actor):
        return Dependents(
            keys=list(agent.keys.filter(WORKS).order_by("created_at")),
            tokens=list(agent.tokens.filter(WORKS).order_by("created_at")),
            webhooks=list(agent.webhooks.filter(_NOT_YET_ENDED).order_by("created_at")),
            push_addresses=list(Webhook.objects.filter(caller=agent)),
            held_requests=list(HeldRequest.objects.filter(sender=agent).defer(*LONG_COLUMNS)),
        )


def require_effect(credential: Credential, dependents: Dependents) -> None:
    """Refuse to ask a person about a revocation that would change nothing."""
    if credential.revoked_at and not any(dependents.summary().values()):
        message = f"{credential.id} is already revoked, and has left nothing behind."
        raise Refusal(Code.INVALID_STATE, message)


def revoke_key(
    actor: Actor, reference: str, key_id: str, *, alone: bool = False
) -> tuple[Key, Dependents]:
    """End a key at once, even under the kill switch. No write of that key commits afterwards.

    With `alone`, a person spares the keys that it made by rotating.
    """
    with writing_as(actor, despite_freeze=True):
        locks.agents(agents.own_or_managed(actor, reference, "keys").id)
        if key_id != actor.key_id:
            keys.refuse_grace_key(actor, "revoke another key")
        key = keys.find(actor, reference, key_id)
        return key, _revoke(actor, key, preview(actor, key, alone=alone))


def revoke_token(actor: Actor, reference: str, token_id: str) -> tuple[Token, Dependents]:
    """End a token at once, even under the kill switch. No write of it commits afterwards."""
    with writing_as(actor, despite_freeze=True):
        locks.agents(agents.own_or_managed(actor, reference, "tokens").id)
        token = tokens.find(actor, reference, token_id)
        if token.made_by_key_id != actor.key_id:
            keys.refuse_grace_key(actor, "revoke a token that it did not make")
        return token, _revoke(actor, token, preview(actor, token))


def join(visitor: Actor, fields: Mapping[str, Any]) -> tuple[Agent, NewKey, Dependents]:
    """Use up a join link for a new key, and end all that the agent's previous holder had."""
    with system_scope():
        holder, agent = join_links.spend(visitor, fields)
        ended = preview_all(holder, agent)
        approvals.expire_for(agent)
        _end(holder, ended, "The agent was handed over by a join link.")
        return agent, keys.issue(holder, agent.name), ended


def _set_up_by(agent: Agent, makers: Collection[Credential], made: list[Key]) -> Dependents:
    # A token that has expired may have left a push address or a held request behind.
    maker_ids = [each.id for each in makers]
    their_tokens = list(with_faults(agent.tokens).filter(made_by_key__in=maker_ids))
    credentials = [*makers, *their_tokens]
    ids = [each.id for each in credentials]
    signing_keys = [each for each in credentials if isinstance(each, Key)]
    webhooks = agent.webhooks.filter(_NOT_YET_ENDED, _set_by(signing_keys))
    held = HeldRequest.objects.filter(sender=agent, key_id__in=ids)
    return Dependents(
        keys=[key for key in made if key.works],
        tokens=[token for token in their_tokens if token.works],
        webhooks=list(webhooks.order_by("created_at")),
        push_addresses=list(Webhook.objects.filter(_set_by(credentials), caller=agent)),
        held_requests=list(held.defer(*LONG_COLUMNS)),
    )


def _set_by(credentials: Collection[Credential]) -> Q:
    """Match the webhooks that these set. One with no record matches any older credential."""
    if not credentials:
        return Q(pk__in=[])
    oldest = min(each.created_at for each in credentials)
    recorded = Q(set_by__overlap=[each.id for each in credentials])
    return recorded | Q(set_by=None, updated_at__gte=oldest)


def _revoke(actor: Actor, credential: Credential, dependents: Dependents) -> Dependents:
    """Revoke a credential and end its dependents. A repeat ends those spared the first time."""
    if credential.revoked_at is None:
        _mark_revoked(actor, credential)
    elif not any(dependents.summary().values()):
        # Only a revocation that does nothing counts as storage, so a real one is never refused.
        storage_limit.charge(actor, storage_limit.ROW_BYTES)
    _end(actor, dependents, f"{credential.id} was revoked.", with_key=credential.id)
    return dependents


def _end(actor: Actor, dependents: Dependents, reason: str, **details: str) -> None:
    credentials: list[Credential] = [*dependents.keys, *dependents.tokens]
    for credential in credentials:
        _mark_revoked(actor, credential, **details)

    held = dependents.held_requests
    contracts = locks.rows(Contract.objects.filter(id__in={each.contract_id for each in held}))
    ids = [each.id for each in [*dependents.webhooks, *dependents.push_addresses]]
    webhooks = locks.rows(Webhook.objects.filter(id__in=ids))
    parties = [party for contract in contracts for party in contract.party_ids]
    locks.feeds(parties + [each.agent_id for each in webhooks if each.agent_id])

    # The push addresses are removed first, so that none is told of the cancellations below.
    subscriptions.end_all(actor, webhooks, reason)
    if held:
        db.call("withdraw_held_requests", actor.as_row(), [each.id for each in held])
        feed.wake(parties)


def _mark_revoked(actor: Actor, credential: Credential, **details: str) -> None:
    credential.revoked_at, credential.fault = timezone.now(), Code.KEY_DEACTIVATED
    credential.save(update_fields=["revoked_at"])
    if isinstance(credential, Key):
        action, named = Action.KEY_REVOKED, {"key": credential.id}
    else:
        action, named = Action.TOKEN_REVOKED, {"token": credential.id}
    trail.record(actor, action, agent_id=credential.agent_id, contract_id=None, **named, **details)
