"""Profiles, always without their secrets."""

from a2a_comms.cli.session import Session
from a2a_comms.sdk.config.profiles import Profile, ProfileFile
from a2a_comms.sdk.config.settings import environment
from a2a_comms.terminal import layout, output


def show_table(session: Session, file: ProfileFile) -> None:
    entries = [_public(profile, file) for profile in file.profiles.values()]

    def for_people() -> None:
        rows = [
            ("*" if name == file.current else "", name, p.agent, p.url, p.credentials.key_id)
            for name, p in file.profiles.items()
        ]
        layout.table(["", "profile", "agent", "address", "key id"], rows, wrap=["key id"])

    raw = {"data": entries, "total": len(entries)}
    session.show(raw, (list(entry.values()) for entry in entries), for_people)


def show_change(session: Session, file: ProfileFile, profile: Profile, sentence: str) -> None:
    entry = _public(profile, file)
    session.show(entry, [list(entry.values())], lambda: output.say(sentence))


def warn_if_overridden(profile: Profile) -> None:
    chosen = (environment("A2A_PROFILE") or profile.name).lower()
    if environment("A2A_API_KEY") or chosen != profile.name:
        variable = "A2A_API_KEY" if environment("A2A_API_KEY") else "A2A_PROFILE"
        output.warn(f"{variable} is set, and counts before the current profile.")


def _public(profile: Profile, file: ProfileFile) -> dict[str, object]:
    return {
        "profile": profile.name,
        "agent": profile.agent,
        "url": profile.url,
        "key_id": profile.credentials.key_id,
        "current": profile.name == file.current,
    }
