"""The routes of sign-ins, accounts, people, alerts and the audit trail."""

from django.urls import include, path, re_path

from a2a.dashboard.views import (
    account,
    alerts,
    audit,
    auth,
    people,
)

_ACCOUNT = [
    path("password", account.password, name="password"),
    path("totp", account.begin_totp, name="totp"),
    path("totp/confirm", account.confirm_totp, name="confirm-totp"),
    path("totp/recovery", account.renew_recovery_codes, name="recovery-codes"),
    path("totp/remove", account.remove_totp, name="remove-totp"),
    path("sign-ins/others/end", account.end_other_sign_ins, name="end-other-sign-ins"),
    path("sign-ins/<uuid:sign_in_id>/end", account.end_sign_in, name="end-sign-in"),
]

urlpatterns = [
    path("audit", audit.listing, name="audit"),
    re_path(r"^audit\.(?P<extension>csv|jsonl)$", audit.export, name="export"),
    path("alerts", alerts.listing, name="alerts"),
    path("alerts/<uuid:webhook_id>/test", alerts.test, name="test-alert"),
    path("alerts/<uuid:webhook_id>/on", alerts.switch_on, name="switch-on-alert"),
    path("alerts/<uuid:webhook_id>/rename", alerts.rename, name="rename-alert"),
    path("alerts/<uuid:webhook_id>/remove", alerts.remove, name="remove-alert"),
    path("account", account.show, name="account"),
    path("account/", include(_ACCOUNT)),
    path("people", people.listing, name="people"),
    path("people/invite", people.invite, name="invite"),
    path("people/<name>/change", people.change, name="change-operator"),
    path("people/<name>/sign-out", people.sign_out, name="sign-out-operator"),
    path("people/<name>/disable", people.disable, name="disable"),
    path("people/<name>/enable", people.enable, name="enable"),
    path("invitations/<uuid:invitation_id>/withdraw", people.withdraw, name="withdraw-invitation"),
    path("sign-out", account.sign_out, name="sign-out"),
    # These pages need no sign-in.
    path("sign-in", auth.sign_in, name="sign-in"),
    path("sign-in/code", auth.code, name="code"),
    path("sign-in/link", auth.sign_in_link, name="sign-in-link"),
    path("setup", auth.setup, name="setup"),
    path("invitation", auth.invitation, name="invitation"),
    path("join", auth.join, name="join"),
]
