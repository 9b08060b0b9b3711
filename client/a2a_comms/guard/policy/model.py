"""Every key of `guard.toml`, with its reader and its default."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from a2a_comms.guard.policy import hosts
from a2a_comms.guard.policy import readers as r
from a2a_comms.guard.policy.places import Grant, Places
from a2a_comms.guard.policy.secrets import Secret, reference

#: These are the profile that answers peers, and the one that hooks outside a sandbox get.
HANDLER, OPERATOR = "peer", "operator"
#: The values of `ask.via`.
TERMINAL, PLATFORM, TELEGRAM = "terminal", "platform", "telegram"
_VARIABLE = r"[A-Za-z_]\w*"


def _upstream(value: Any, where: r.Location) -> str:
    shape = r"(?i)https?://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?(/[\w.~/-]*)?"
    return r.matching(shape, '"https://api.example", with no password')(value, where).rstrip("/")


def _request_line(value: Any, where: r.Location) -> tuple[str, str]:
    shape = r"(?i)(GET|HEAD|POST|PUT|PATCH|DELETE) +/[^\s?*]*\*?"
    method, path = r.matching(shape, '"POST /v1/messages" or "GET /files/*"')(value, where).split()
    return method.upper(), path


def _submolt(value: Any, where: r.Location) -> str:
    return submolt_name(r.matching(r"(?i)(/?m/)?[\w-]{2,30}", '"general"')(value, where))


def submolt_name(given: str) -> str:
    """Return the name of one of Moltbook's communities, which people write as `m/general`."""
    return given.strip().lower().removeprefix("/").removeprefix("m/")


Command = Annotated[tuple[str, ...], r.each(r.verbatim)]
Texts = Annotated[tuple[str, ...], r.each(r.text)]
Names = Annotated[tuple[str, ...], r.each(r.lower_case)]
Paths = Annotated[tuple[Path, ...], r.each(r.path)]
Hosts = Annotated[tuple[str, ...], r.each(hosts.pattern)]
Count = Annotated[int, r.integer(0)]
Size = Annotated[int, r.integer(1)]
Amount = Annotated[float, r.positive]
Flag = Annotated[bool, r.flag]
Variable = Annotated[str | None, r.matching(_VARIABLE, '"MODEL_URL"')]


class Ask(NamedTuple):
    via: Annotated[str, r.one_of(TERMINAL, PLATFORM, TELEGRAM)] = TERMINAL
    expires_minutes: Amount = 60
    command: Command = ()


class Sessions(NamedTuple):
    ttl_hours: Amount = 24
    daily_reset_hour: Annotated[int | None, r.or_false(r.integer(0, 23))] = 4


class LogSettings(NamedTuple):
    keep_days: Annotated[int | None, r.or_false(r.integer(1, 36500))] = 90


class Screen(NamedTuple):
    mode: Annotated[str, r.one_of("label", "strict")] = "label"
    escalate_at: Size = 6

    @property
    def is_strict(self) -> bool:
        return self.mode == "strict"


class WallSettings(NamedTuple):
    forbidden_terms: Texts = ()
    secrets: Annotated[tuple[Secret, ...], r.each(reference)] = ()
    link_hosts: Hosts = ()


class Watch(NamedTuple):
    files: Paths = ()


class Claims(NamedTuple):
    daily_sample: Count = 5
    commands: Annotated[Mapping[str, tuple[str, ...]], r.named(r.each(r.verbatim))] = {}


class Network(NamedTuple):
    allow: Hosts = ()
    dev_only: Hosts = ()
    deny: Hosts = ()


class PerHour(NamedTuple):
    replies: Count = 60
    images: Count = 10
    speech: Count = 30
    memory: Count = 10
    route_calls: Count = 600
    questions: Count = 10
    delegations: Count = 60


class Resources(NamedTuple):
    seconds: Amount = 120
    delegation_minutes: Amount = 120
    memory_mb: Size = 4096
    cpus: Amount = 2
    processes: Size = 256
    tmp_mb: Size = 512
    playground_mb: Size = 1024
    files_mb: Size = 256
    log_mb: Size = 4


class Tiers(NamedTuple):
    allow: Texts = ()
    notify: Texts = ()
    ask: Texts = ()
    deny: Texts = ()


class Model(NamedTuple):
    route: Annotated[str, r.text]
    name: Annotated[str, r.text]
    max_tokens: Size = 2048


class Profile(NamedTuple):
    sandbox: Annotated[str, r.one_of("auto", "bubblewrap", "landlock", "off")] = "auto"
    #: Bubblewrap's namespaces and read-only mounts cover what the later versions add.
    min_landlock_abi: Annotated[int, r.integer(0, 99)] = 1
    command: Command = ()
    model: Annotated[Model | None, r.table(Model)] = None
    output: Annotated[str, r.one_of("text", "json")] = "text"
    transcript_turns: Annotated[int, r.integer(0, 1000)] = 20
    #: The loader fills in the default: "contained" with a sandbox, and "write_local" without.
    tools: Annotated[str, r.one_of("read_only", "write_local", "contained", "full")] = ""
    tiers: Annotated[Tiers, r.table(Tiers)] = Tiers()
    read: Paths = ()
    write: Paths = ()
    keep_home: Flag = False
    env: Annotated[Mapping[str, str], r.named(r.verbatim, _VARIABLE)] = {}
    routes: Texts = ()
    delegate_to: Names = ()
    network: Annotated[Network, r.table(Network)] = Network()
    memory: Annotated[str, r.one_of("shared", "shared-read", "none", "private")] = "none"
    supervised: Flag = False
    per_hour: Annotated[PerHour, r.table(PerHour)] = PerHour()
    resources: Annotated[Resources, r.table(Resources)] = Resources()
    #: This is not a key. It holds the real paths of `read` and `write` when the policy was loaded.
    listed: tuple[Grant, ...] = ()

    @property
    def is_sandboxed(self) -> bool:
        return self.sandbox != "off"

    @property
    def is_handler(self) -> bool:
        return bool(self.command or self.model)


class Route(NamedTuple):
    upstream: Annotated[str, _upstream]
    allow: Annotated[tuple[tuple[str, str], ...], r.each(_request_line)]
    kind: Annotated[str, r.one_of("anthropic", "openai", "http")] = "http"
    key: Annotated[Secret | None, reference] = None
    header: Annotated[str | None, r.matching(r"[\w-]+", '"x-api-key"')] = None
    user: Annotated[str | None, r.text] = None
    url_env: Variable = None
    key_env: Variable = None
    provider_tools: Texts = ()

    @property
    def origin(self) -> str:
        return "/".join(self.upstream.split("/")[:3])

    @property
    def base_path(self) -> str:
        """OpenAI's clients expect the version in their base URL, and Anthropic's add it."""
        return self.upstream.removeprefix(self.origin) or ("/v1" if self.kind == "openai" else "")


class Provider(NamedTuple):
    upstream: Annotated[str, _upstream]
    key: Annotated[Secret, reference]
    model: Annotated[str, r.text]


class Media(NamedTuple):
    image: Annotated[Provider | None, r.table(Provider)] = None
    speech: Annotated[Provider | None, r.table(Provider)] = None
    #: A stored policy may have this key. It has no effect, since media travel as files.
    publish: Command = ()


class Moltbook(NamedTuple):
    key: Annotated[Secret, reference]
    profile: Annotated[str, r.text] = HANDLER
    every_minutes: Amount = 30
    submolts: Annotated[tuple[str, ...], r.each(_submolt)] = ("general",)
    propose_every_hours: Annotated[float | None, r.or_false(r.positive)] = 24
    ask_before_posting: Flag = True
    url: Annotated[str, _upstream] = "https://www.moltbook.com/api/v1"


class Telegram(NamedTuple):
    token: Annotated[Secret, reference]
    #: Telegram's ids have at most 52 bits, and those of groups are negative.
    user: Annotated[int, r.integer(1, 2**52)] = 0
    chat: Annotated[int, r.integer(-(2**52), 2**52)] = 0
    url: Annotated[str, _upstream] = "https://api.telegram.org"


class Policy(NamedTuple):
    version: Annotated[int, r.integer(1, 1)] = 1
    persona: Annotated[Path | None, r.path] = None
    sensitive: Paths = ()
    accept_from: Names = ()
    notify: Command = ()
    ask: Annotated[Ask, r.table(Ask)] = Ask()
    session: Annotated[Sessions, r.table(Sessions)] = Sessions()
    log: Annotated[LogSettings, r.table(LogSettings)] = LogSettings()
    screen: Annotated[Screen, r.table(Screen)] = Screen()
    wall: Annotated[WallSettings, r.table(WallSettings)] = WallSettings()
    watch: Annotated[Watch, r.table(Watch)] = Watch()
    claims: Annotated[Claims, r.table(Claims)] = Claims()
    profiles: Annotated[Mapping[str, Profile], r.named(r.table(Profile))] = {}
    routes: Annotated[Mapping[str, Route], r.named(r.table(Route))] = {}
    media: Annotated[Media, r.table(Media)] = Media()
    moltbook: Annotated[Moltbook | None, r.table(Moltbook)] = None
    telegram: Annotated[Telegram | None, r.table(Telegram)] = None
    #: This is not a key. The loader fills it in.
    places: Places = Places(Path(), Path())

    @property
    def secrets(self) -> list[Secret]:
        holders = [*self.routes.values(), self.media.image, self.media.speech, self.moltbook]
        keys = [each.key for each in holders if each and each.key]
        return [*self.wall.secrets, *keys, *([self.telegram.token] if self.telegram else [])]

    @property
    def paired_telegram(self) -> Telegram | None:
        settings = self.telegram
        return settings if settings and settings.user and settings.chat else None

    @property
    def has_handler(self) -> bool:
        return HANDLER in self.profiles and self.profiles[HANDLER].is_handler
