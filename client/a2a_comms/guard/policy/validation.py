"""Checks the rules that involve several keys of a policy."""

from a2a_comms.guard.policy.model import HANDLER, Policy, Profile
from a2a_comms.guard.policy.places import inside_any_case, overlap, real
from a2a_comms.guard.policy.readers import Location, suggestion


def check(policy: Policy) -> None:
    _check_services(policy)
    for name, profile in policy.profiles.items():
        where = Location(policy.places.folder, ("profiles", name))
        _check_handler(policy, profile, where)
        _check_routes(policy, profile, where)
        _check_sandbox(profile, where)
        if profile.is_sandboxed:
            _check_paths(policy, profile, where)


def _check_services(policy: Policy) -> None:
    top = Location(policy.places.folder)
    if moltbook := policy.moltbook:
        handlers = [name for name, each in policy.profiles.items() if each.is_handler]
        if moltbook.profile not in handlers:
            raise top.at("moltbook", "profile").fault(
                f"is '{moltbook.profile}', which is no profile with a `command` or a `model`. "
                + suggestion(moltbook.profile, handlers)
            )
    brokers_own = [moltbook and moltbook.key, policy.telegram and policy.telegram.token]
    for name, route in policy.routes.items():
        if route.key and route.key in brokers_own:
            raise top.at("routes", name, "key").fault(
                "is the secret of Moltbook or Telegram, with which a handler could act in the "
                "guard's place."
            )


def _check_handler(policy: Policy, profile: Profile, where: Location) -> None:
    if not profile.is_handler:
        return
    if profile.command and profile.model:
        raise where.at("model").fault("cannot go with 'command'. Keep one of them.")
    causes = [
        f"'{path}' overlaps `sensitive`"
        for path in (*profile.read, *profile.write)
        if overlap(real(path), policy.places.sensitive)
    ]
    if profile.memory == "private":
        causes.append('memory is "private"')
    if profile.command and not profile.is_sandboxed:
        causes.append('sandbox is "off"')
    if causes and not profile.supervised:
        sends = "it replies and delegates" if profile.delegate_to else "it replies"
        raise where.fault(
            "breaks the Rule of Two (two.legs). A, untrusted input: it reads peers' messages. "
            f"B, sensitive data: {', and '.join(causes)}. C, sending: {sends}. "
            "Remove B, or set supervised = true to approve each reply yourself."
        )
    is_used = where.keys[-1] in (HANDLER, policy.moltbook and policy.moltbook.profile)
    if not is_used and HANDLER not in policy.profiles:
        raise where.fault(f"would never get a message: those go to the profile '{HANDLER}'.")


def _check_routes(policy: Policy, profile: Profile, where: Location) -> None:
    wanted = [("routes", name) for name in profile.routes]
    for key, name in [*wanted, *([("model", profile.model.route)] if profile.model else [])]:
        if not (route := policy.routes.get(name)):
            advice = suggestion(name, policy.routes)
            raise where.at(key).fault(f"names '{name}', which is not a route. {advice}")
        if key == "model" and route.kind == "http":
            raise where.at(key).fault('needs a route whose kind is "anthropic" or "openai".')
        if key == "routes" and not route.url_env:
            raise Location(where.folder, ("routes", name)).fault("needs 'url_env'.")


def _check_sandbox(profile: Profile, where: Location) -> None:
    if profile.tools == "contained" and not profile.is_sandboxed and not profile.model:
        raise where.at("tools").fault('cannot be "contained" while sandbox is "off".')


def _check_paths(policy: Policy, profile: Profile, where: Location) -> None:
    writable = [each for path in profile.write for each in (path, real(path))]
    for key, paths in (("read", profile.read), ("write", profile.write)):
        closed = policy.places.hidden + (policy.places.unwritable if key == "write" else ())
        for path in paths:
            if found := overlap(real(path), closed):
                raise where.at(key).fault(
                    f"lists '{path}', which overlaps '{found}' (path.protected). "
                    "List a narrower folder."
                )
            # The sandbox could swap such a path for a link, and so choose what the next run sees.
            if outer := inside_any_case(path.parent, writable):
                raise where.at(key).fault(f"lists '{path}', which lies in the writable '{outer}'.")
