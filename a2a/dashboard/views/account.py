"""A person's own password, authenticator app and sign-ins."""

from uuid import UUID

import segno
from django.http import HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.safestring import mark_safe

from a2a.dashboard import forms
from a2a.dashboard.visits import ACT, COOKIE, FORM, LOOK, Visit, signed_in
from access.operators import accounts, sign_ins, totp


@signed_in(LOOK)
def show(visit: Visit) -> HttpResponse:
    return visit.page(
        "settings/account",
        operator=accounts.get(visit.actor, visit.actor.name),
        sign_ins=sign_ins.own(visit.actor),
        this_one=visit.person.sign_in_id,
    )


@signed_in(ACT, without_totp=True)
def sign_out(visit: Visit) -> HttpResponse:
    sign_ins.end(visit.actor, visit.person.sign_in_id)
    response = HttpResponseRedirect(reverse("sign-in"))
    response.delete_cookie(COOKIE)
    return response


@signed_in(ACT)
def end_sign_in(visit: Visit, sign_in_id: UUID) -> HttpResponse:
    sign_ins.end(visit.actor, sign_in_id)
    return visit.done("That sign-in has ended.", reverse("account"))


@signed_in(ACT)
def end_other_sign_ins(visit: Visit) -> HttpResponse:
    sign_ins.end_others(visit.person)
    return visit.done("You are signed out everywhere else.", reverse("account"))


@signed_in(FORM)
def password(visit: Visit) -> HttpResponse:
    def act() -> HttpResponse:
        new = forms.new_password(visit.request, "new_password")
        visit.check_password()
        accounts.change_own_password(visit.actor, new, keeping=visit.person.sign_in_id)
        notice = "Your password is changed, and you are signed out everywhere else."
        return visit.done(notice, reverse("account"))

    return visit.form("settings/password", act)


@signed_in(FORM, without_totp=True)
def begin_totp(visit: Visit) -> HttpResponse:
    def act() -> HttpResponse:
        visit.check_password()
        totp.begin(visit.actor, visit.person.sign_in_id)
        return HttpResponseRedirect(reverse("confirm-totp"))

    if visit.person.has_totp:
        return HttpResponseRedirect(reverse("account"))
    return visit.form("settings/totp_begin", act, concerns=None)


@signed_in(FORM, without_totp=True)
def confirm_totp(visit: Visit) -> HttpResponse:
    sign_in_id = visit.person.sign_in_id
    enrolment = totp.enrolment(accounts.get(visit.actor, visit.actor.name), sign_in_id)
    if enrolment is None:
        return HttpResponseRedirect(reverse("totp"))

    def act() -> HttpResponse:
        codes = totp.confirm(visit.actor, sign_in_id, visit.typed("code"))
        sign_ins.end_others(visit.person)
        return _recovery_codes(visit, codes)

    # The drawing holds only segno's own numbers, and none of the text that it encodes.
    picture = segno.make(enrolment.uri, error="m").svg_inline(omitsize=True, light="#fff")
    picture = mark_safe(picture)  # noqa: S308
    return visit.form("settings/totp_scan", act, enrolment=enrolment, qr=picture, concerns=None)


@signed_in(FORM)
def renew_recovery_codes(visit: Visit) -> HttpResponse:
    def act() -> HttpResponse:
        visit.check_password()
        return _recovery_codes(visit, totp.renew_recovery_codes(visit.actor))

    return visit.confirm(
        act,
        heading="Make new recovery codes?",
        explanation="The ones that you have stop working.",
        needs_password=True,
        button="Make new codes",
        back=reverse("account"),
    )


@signed_in(FORM)
def remove_totp(visit: Visit) -> HttpResponse:
    def act() -> HttpResponse:
        visit.check_password()
        totp.remove_own(visit.actor)
        return visit.done("Your password alone signs you in now.", reverse("account"))

    return visit.confirm(
        act,
        heading="Stop using an authenticator app?",
        explanation="Your password alone will sign you in.",
        needs_password=True,
        button="Remove the app",
        is_grave=True,
        back=reverse("account"),
    )


def _recovery_codes(visit: Visit, codes: list[str]) -> HttpResponse:
    return visit.page("settings/recovery_codes", codes="\n".join(codes))
