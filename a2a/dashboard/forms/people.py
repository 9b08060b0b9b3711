"""The forms for signing in, accounts, invitations and alert addresses."""

from a2a.dashboard.forms import Confirmation, Form, RawField, TextField


class SignIn(Form):
    username = TextField()
    password = RawField()


class NewAccount(SignIn):
    password_again = RawField()


class PasswordChange(Confirmation):
    new_password = RawField()
    new_password_again = RawField()


class Invitation(Form):
    note = TextField()
    role = TextField()
    team = TextField()
    new_team = TextField()


class AlertAddress(Form):
    url = TextField()
    service = TextField()
