"""Listing, revoking and rotating keys."""

import shlex
from collections.abc import Sequence
from uuid import uuid4

import click

from a2a_comms.cli import listing
from a2a_comms.cli.base import Group, command, idempotency_key_option
from a2a_comms.cli.session import Session
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.errors import KeyNotSaved
from a2a_comms.sdk.models import IssuedKey, Key, NewKey
from a2a_comms.terminal import layout, output, revocation, wording


@click.group(cls=Group, invoke_without_command=True)
@click.pass_context
def keys(context: click.Context) -> None:
    """List your keys, or revoke one.

    \b
    Example:
      a2a keys
    """
    if context.invoked_subcommand is None:
        context.invoke(list_keys)


@keys.command("list")
def list_keys(session: Session) -> None:
    """List your keys. No secret is shown.

    \b
    Example:
      a2a keys list
    """
    found = session.client.keys()
    _show(session, listing.list_json(found), found)


@keys.command()
@click.argument("key_id")
@click.option("--force", is_flag=True, help="Needed to revoke the very key that you are using.")
@revocation.yes_option
@idempotency_key_option
def revoke(
    session: Session, key_id: str, force: bool, yes: bool, idempotency_key: str | None
) -> None:
    """Stop a key at once, for good, with all that it set up.

    That is its tokens, webhooks, held requests and push addresses, and those of the keys that it
    replaced. No other key ends.

    \b
    Example:
      a2a keys revoke alpha-prod
    """
    if key_id.strip().lower() == session.client.key_id and not force:
        raise click.UsageError(
            "That is the key in use: without it you are locked out until an operator issues "
            "another. Run `a2a rotate-keys` first, or add --force."
        )
    if not (yes or session.json):
        revocation.confirm(key_id, lambda: session.client.key_dependents(key_id).raw)
    key = session.client.revoke_key(key_id, idempotency_key=idempotency_key)
    _show(session, key.raw, [key])
    if key.ended and not session.json:
        revocation.report(key.ended.raw)


@command()
@click.option("--idempotency-key", metavar="KEY", help="Recover a rotation made without a profile.")
def rotate_keys(session: Session, idempotency_key: str | None) -> None:
    """Replace your key; the old one works for another hour.

    A profile is updated in place; if that is interrupted, run the command again within the hour.
    When the key comes from the environment, the new one is printed, once.

    \b
    Example:
      a2a rotate-keys
    """
    client = session.connect(profile=session.profile)
    signed_with = client.settings.require_credentials().key_id
    if profile := client.settings.profile:
        try:
            key = client.rotate_key(idempotency_key=idempotency_key)
        except KeyNotSaved as error:
            _print_secret(session, error.key)
            raise
        _confirm(session, key, profile.name)
    else:
        if idempotency_key is None:
            idempotency_key = str(uuid4())
            output.note(
                "If no new key appears, run this within the hour: "
                f"a2a rotate-keys --idempotency-key {idempotency_key}"
            )
        key = client.rotate_key(idempotency_key=idempotency_key)
        _print_secret(session, key)
    session.hint(
        f"The old key stops {wording.relative(key.old_key_expires_at)}. "
        f"If it has leaked, end it now with all that it set up: a2a keys revoke {key.old_key_id}"
    )
    if key.old_key_id != signed_with:
        output.warn(
            f"Rotation replaced your newest key, {key.old_key_id}. The one that you used stays "
            f"valid until you run: a2a keys revoke {signed_with}"
        )


def _confirm(session: Session, key: NewKey, profile: str) -> None:
    public = {name: value for name, value in key.raw.items() if name != "signing_secret"}
    session.show(
        public | {"profile": profile},
        [[key.key_id, key.old_key_expires_at]],
        lambda: output.say(f"Profile {profile} now signs with {key.key_id}."),
    )


def _print_secret(session: Session, key: IssuedKey) -> None:
    def for_people() -> None:
        output.say(f"export A2A_API_KEY={shlex.quote(key.key_id)}")
        output.say(f"export A2A_SIGNING_SECRET={shlex.quote(key.signing_secret)}")

    try:
        session.show(
            key.raw, [[key.key_id, key.raw["old_key_expires_at"], key.signing_secret]], for_people
        )
    except OSError as error:
        # A closed pipe is usually no failure, but here it has lost the only copy of a secret.
        output.abandon_stdout()
        raise A2AError(f"The key was rotated, but printing it failed: {error.strerror}.") from None
    session.hint("Store the secret now: it is not saved anywhere.")


def _show(session: Session, raw: object, found: Sequence[Key]) -> None:
    cells = (
        (
            key.key_id,
            layout.state(key.status),
            wording.relative(key.created_at),
            wording.relative(end) if (end := key.revoked_at or key.expires_at) else None,
            "in use" if key.key_id == session.client.key_id else None,
        )
        for key in found
    )
    headings = ["key id", "status", "created", "ends", ""]
    rows = ([k.key_id, k.status, k.created_at, k.expires_at, k.revoked_at] for k in found)
    session.show(raw, rows, lambda: layout.table(headings, cells, wrap=["key id"]))
