"""The one path of every API and bridge request: authenticate, admit, write once, record a refusal.

The checks run on the event loop. No handler can forget one, since no handler makes one.
"""

import asyncio
import logging
from collections.abc import Awaitable
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from inspect import iscoroutinefunction
from typing import Any

from django.conf import settings
from django.db import DatabaseError, InterfaceError
from redis import RedisError

from a2a.http import errors, outages, throttle, unread
from a2a.http.doors import NO_SUCH_ID, Door, Effect, Operation
from a2a.http.replies import Reply
from a2a.http.requests import READS, as_text
from access import idempotency, nonces, rate_limits
from access.credentials import signatures, tokens
from access.credentials.callers import Caller
from access.credentials.signatures import SignedRequest
from audit import refusals
from core import db
from core.actors import Actor
from core.refusals import Code, RateLimited, Refusal, SetupError

log = logging.getLogger(__name__)


async def respond(door: Door, threads: Executor | None = None) -> Reply:
    return await answer(door, _serve(door, threads))


async def answer(door: Door, step: Awaitable[Reply]) -> Reply:
    """Return the reply of one step of a request, or record and word its refusal."""
    try:
        reply = await step
    except Exception as error:
        refusal = errors.as_refusal(error, door.http.visitor.request_id)
        reply = door.refuse(refusal if door.address_limit else await _account_for(door, refusal))
    if door.allowance:
        reply.report(door.allowance)
    return reply


async def refusal_while_waiting(actor: Actor, error: Exception, **details: Any) -> Refusal:
    """Record what ended a request that was admitted earlier and has waited since."""
    refusal = errors.as_refusal(error, actor.request_id)
    if refusal.code is not Code.UNAVAILABLE:
        with suppress(DatabaseError):
            await db.in_thread(None, partial(refusals.record, actor, refusal.code, **details))
    return refusal


async def _serve(door: Door, threads: Executor | None) -> Reply:
    if door.http.is_oversized:
        limit = door.http.max_length
        message = f"The body is larger than the limit of {limit} bytes. {door.if_too_large}"
        raise Refusal(Code.BODY_TOO_LARGE, message, limit_bytes=limit)
    operation = door.route()
    if door.address_limit:
        await db.in_thread(threads, throttle.require_room, door.http.visitor, *door.address_limit)
    else:
        caller = await _authenticate(door, may_use_cached_key=operation.may_use_cached_key)
        await _admit(door, caller, operation)

    handler: Any = await door.bind()
    if door.caller and operation.effect is Effect.WRITE:
        return await db.in_thread(threads, _write_once, door, operation, handler)
    is_async = iscoroutinefunction(handler)
    reply: Reply = await (handler() if is_async else db.in_thread(threads, handler))
    if door.caller and operation.effect is Effect.READ:
        unread.require_room(reply.body, door.http.reader)
    return reply


async def _authenticate(door: Door, *, may_use_cached_key: bool = False) -> Caller:
    request = door.http
    body = b"" if request.method in READS else request.body or b""
    if door.bearer_token:
        caller = await tokens.verify(door.bearer_token, request.visitor, body)
    elif door.takes_tokens and not request.header(b"x-api-key"):
        message = "Send `Authorization: Bearer TOKEN`. `a2a token create` makes a token."
        raise Refusal(Code.MISSING_HEADERS, message)
    else:
        signed = SignedRequest(
            method=request.method,
            target=as_text(request.raw_path),
            key_id=request.header(b"x-api-key"),
            timestamp=request.header(b"x-timestamp"),
            nonce=request.header(b"x-nonce"),
            signature=request.header(b"x-signature"),
            body=body,
        )
        caller = await signatures.verify(signed, request.visitor, may_use_cache=may_use_cached_key)
    door.caller, request.reader = caller, unread.Reader.of(caller.actor)
    return caller


async def _admit(door: Door, caller: Caller, operation: Operation) -> None:
    is_stopped = operation.effect is not Effect.READ and not operation.despite_freeze
    door.allowance, refusal = await rate_limits.admit_request(
        caller, stopped_by_freeze=is_stopped, for_feed=operation.is_feed
    )
    # A copy of a request must not spend the nonce of the first one, which may still be under way.
    is_copy = refusal is not None and refusal.code is Code.NONCE_REPLAY
    door.has_spent_nonce = not (is_copy or door.bearer_token)
    if refusal:
        raise refusal


def _write_once(door: Door, operation: Operation, handler: Any) -> Reply:
    outcome: Reply | idempotency.Repeat = idempotency.once(
        door.actor,
        door.fingerprint(),
        handler,
        to_keep=door.to_keep,
        size=door.stored_size() if operation.uses_storage else None,
        despite_freeze=operation.despite_freeze,
        holds_secret=operation.holds_secret,
    )
    return outcome if isinstance(outcome, Reply) else door.replay(outcome.kept)


async def _account_for(door: Door, refusal: Refusal) -> Refusal:
    """Record a refusal once the refused work has rolled back, and return the refusal to send."""
    if door.caller:
        signatures.forget(door.caller.credential.id)
    if refusal.extra.get("part") == outages.POSTGRESQL:
        return refusal
    try:
        if door.caller is None:
            await _limit_stranger(door, refusal)
        await _record(door, refusal)
        if door.has_spent_nonce and door.allowance and door.http.method not in READS:
            await db.in_thread(None, nonces.keep_refused, door.caller, door.allowance.limit)
    except RateLimited as limited:
        return errors.as_refusal(limited, None)
    except (DatabaseError, InterfaceError, RedisError, SetupError) as error:
        log.warning("A refusal was not recorded: %s", error)
    return refusal


async def _limit_stranger(door: Door, refusal: Refusal) -> None:
    """An address that has failed too often gets 429, and leaves nothing in the database."""
    if refusal.code in (Code.NOT_FOUND, Code.METHOD_NOT_ALLOWED):
        # A wrong path or method is refused whoever asks. Now see whether an agent did.
        with suppress(Refusal):
            await _authenticate(door)
    # An oversized body was not read, so its signature may well have been right.
    if door.caller is None and refusal.code is not Code.BODY_TOO_LARGE:
        limit = settings.A2A_FAILURES_PER_MINUTE
        await asyncio.to_thread(throttle.require_room, door.http.visitor, "failed", limit)


async def _record(door: Door, refusal: Refusal) -> None:
    request = door.http
    if door.caller:
        actor, agent_id = door.actor, door.actor.id
    elif named := (
        await tokens.look_up(door.bearer_token)
        or await signatures.look_up(request.header(b"x-api-key"))
    ):
        # Somebody named this agent's credential without proving it. Its owner will want to know.
        actor, agent_id = replace(request.visitor, key_id=named.id), named.agent_id
    else:
        return
    about = door.audit_details()
    details = {name: value for name, value in about.items() if value not in (None, NO_SUCH_ID)}
    details |= {"method": request.method[:20], "path": request.printable_path}
    record = partial(refusals.record, actor, refusal.code, agent_id=agent_id, **details)
    await db.in_thread(None, record)
