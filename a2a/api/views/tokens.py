"""Bearer tokens. They are managed through this API, and work only at the bridge."""

from rest_framework import serializers as s

from a2a.api.endpoints import Signed
from a2a.api.openapi import described
from a2a.api.outputs import Dependents, Output, StoredTime, list_of
from a2a.http.doors import Effect, Operation
from a2a.http.replies import Reply
from access.credentials import tokens
from access.models import Token
from contracts import revocation


class TokenState(Output):
    id = s.CharField()
    label = s.CharField()  # type: ignore[assignment]
    status = s.ChoiceField(Token.Status.values)
    made_by_key_id = s.CharField(allow_null=True, help_text="Revoking that key ends the token.")
    created_at = StoredTime()
    expires_at = StoredTime()
    revoked_at = StoredTime(allow_null=True)
    last_used_at = StoredTime(allow_null=True)


class NewToken(TokenState):
    token = s.CharField(help_text="Shown only this once.")


class RevokedToken(TokenState):
    ended = Dependents()


class Tokens(Signed):
    writing = Operation(Effect.WRITE, holds_secret=True)

    @described("list_tokens", list_of(TokenState, "TokenList"))
    def get(self, agent: str) -> Reply:
        """The caller's tokens that work, then the latest of the others."""
        return self.answer({"data": tokens.of_agent(self.actor, agent)})

    @described("create_token", NewToken, body=tokens.NewTokenInput, status=201)
    def post(self, agent: str) -> Reply:
        """Make a token, with which a standard A2A client calls other agents as the caller."""
        made, secret = tokens.create(self.actor, agent, self.fields_if_any())
        return self.reply(TokenState.of(made) | {"token": secret})


class RevokeToken(Signed):
    writing = Operation(Effect.WRITE, despite_freeze=True, uses_storage=False)

    @described("token_dependents", Dependents)
    def get(self, agent: str, token_id: str) -> Reply:
        """What would end with this token. It changes nothing."""
        token = tokens.find(self.actor, agent, token_id)
        return self.reply(revocation.preview(self.actor, token).summary())

    @described("revoke_token", RevokedToken)
    def post(self, agent: str, token_id: str) -> Reply:
        """End one of the caller's tokens, and all that it set up. Works under the kill switch."""
        token, ended = revocation.revoke_token(self.actor, agent, token_id)
        return self.reply(TokenState.of(token) | {"ended": ended.summary()})
