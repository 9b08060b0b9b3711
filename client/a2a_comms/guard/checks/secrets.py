"""Recognises secrets by their format. Randomness alone is not enough, since hashes have it too."""

import re
import string
from collections.abc import Iterator

from a2a_comms.guard.checks.text import folding
from a2a_comms.guard.checks.text.patterns import Pattern, Patterns

_ALNUM, _URL, _HEX, _B64 = "[A-Za-z0-9]", "[A-Za-z0-9_-]", "[0-9a-f]", "[A-Za-z0-9+/]"
_BASE58 = "[1-9A-HJ-NP-Za-km-z]"
# A short prefix must begin a word, or it would turn up by chance inside base64.
# A line of a patch has a sign before its first word.
_START = r"(?:(?m:^)[+-]?|[^A-Za-z0-9+_-]|\\[nrt])"
# A key that is all base64 itself may not follow a slash either, since base64 has many of those.
_APART = r"(?:(?m:^)[+-]?|[^A-Za-z0-9+/_-]|\\[nrt])"
_SLASH = r"\\?/"  # Some writers of JSON escape it.
_IS = r"""["']?\s{0,3}(?:[:=]|is)\s{0,3}["']?"""
_IN_A_URL = "a password in a URL"
# The platform's own keys look like hashes, so they are known by the names that they are kept under.
_HOLDS = r"(?:\s+value| is)?[^\w\n]{1,8}"
_SERVER_SECRETS = (
    "(?i:secret_key|encryption_keys|backup_passphrase"
    "|(?:server|owner|superuser|postgres|redis)_password)"
)

FORMATS = {
    "an A2A Comms token": rf"a2at_{_URL}{{43}}",
    "an A2A Comms signing secret": (
        rf"(?i:signing[ _-]?secret){_HOLDS}{_HEX}{{64}}"
        rf"|-rotated-[0-9]{{13}}\s+[0-9][0-9TZ:.+-]{{18,31}}\s+{_HEX}{{64}}"  # a rotation's row
    ),
    "a secret of an A2A Comms setting": (
        rf"{_SERVER_SECRETS}{_HOLDS}{_HEX}{{64}}"
        rf"|A2A_[A-Z_]{{0,12}}(?:SECRET|SECRET_KEY|KEYS|TOKEN){_HOLDS}{_B64}{{32,}}"
    ),
    "an A2A Comms one-time link": (
        rf"/(?:join|invitation|setup|sign-in/link)\\?\?token\\?={_URL}{{43}}"
    ),
    "an Anthropic key": rf"sk-ant-[a-z]{{2,8}}(?:[0-9]{{2}}-{_URL}{{20,}}|-{_URL}{{40,}})",
    "an OpenAI key": (
        rf"sk-(?:proj|svcacct)-{_URL}{{32,}}|sk-{_URL}*T3BlbkFJ{_URL}{{20,}}"
        rf"|{_START}sk-(?:admin-{_URL}{{32,}}|{_ALNUM}{{32,}})"
    ),
    "an OpenRouter key": rf"sk-or-v1-{_HEX}{{64}}",
    "a Groq key": rf"gsk_{_ALNUM}{{48,}}",
    "an xAI key": rf"xai-{_ALNUM}{{70,}}",
    "a Perplexity key": rf"pplx-{_ALNUM}{{48,}}",
    "a Hugging Face token": rf"{_START}hf_{_ALNUM}{{34,}}",
    "a Replicate token": rf"{_START}r8_{_ALNUM}{{37,}}",
    "an AWS access key": r"(?:\b|\\n)(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    "an AWS secret key": rf"(?i:secret_?access_?key){_IS}{_B64}{{40}}",
    "an Amazon Bedrock key": rf"(?:{_APART}ABSK|bedrock-api-key-){_B64}{{100,}}={{0,2}}",
    "a Google API key": rf"{_START}(?:AIza{_URL}{{35}}|AQ\.A{_URL}{{49,}})",
    "a Google OAuth secret": (
        rf"GOCSPX-{_URL}{{28}}|ya29\.(?:[a-z]{{1,2}}\.)?{_URL}{{40,}}(?:\.{_URL}{{16,}})*"
        # A refresh token is longer than a hash or a line in base64, which may start the same way.
        rf"|{_APART}1{_SLASH}{_SLASH}0{_URL}{{90,}}"
    ),
    # Azure's keys have no prefix, but most have a fixed mark at a fixed place.
    "an Azure key": (
        rf"(?:Account|SharedAccess)Key={_B64}{{42,}}==?"
        rf"|{_APART}(?:{_ALNUM}{{52}}JQQJ9[9DH]{_ALNUM}{{26,}}={{0,2}}"
        rf"|{_B64}{{76}}(?:\+ASt|ACDb|APIM){_B64}{{6}}=="
        rf"|{_B64}{{42}}(?:AzSe|\+ACR)[A-D]{_B64}{{5}}\b"
        rf"|{_B64}{{33}}(?:AzCa|\+ASb|\+AEh)[A-P]{_B64}{{5}}="
        rf"|{_URL}{{44}}AzFu{_URL}{{6}}==)"
    ),
    "an Azure client secret": rf"{_APART}[\w.~-]{{3}}[78]Q~[\w.~-]{{31,34}}",
    "a Cloudflare token": rf"cf(?:k|ut|at)_{_ALNUM}{{48,}}",
    "a Vercel token": rf"{_START}vc[aikpr]_{_ALNUM}{{56,}}",
    "a Supabase key": rf"sb_secret_{_URL}{{22}}_{_URL}{{8}}|sbp_(?:oauth_|v0_)?{_HEX}{{40}}",
    "a DigitalOcean token": rf"do[opr]_v1_{_HEX}{{64}}",
    "a Vault token": (
        rf"hv[sbr]\.{_URL}{{24}}{_URL}*[0-9]{_URL}*|{_START}hv[sbr]\.{_ALNUM}{{24}}\b{_URL}*"
    ),
    "a Tailscale key": rf"tskey-[a-z]{{3,8}}-{_ALNUM}{{6,}}-{_ALNUM}{{20,}}",
    "a Databricks token": rf"{_START}dapi{_HEX}{{32}}(?:-[0-9])?",
    "a GitHub token": (
        rf"ghs_{_ALNUM}+_eyJ{_URL}+\.{_URL}+\.{_URL}{{16,}}"
        rf"|gh[pousr]_{_ALNUM}{{36,}}|github_pat_[A-Za-z0-9_]{{60,}}"
    ),
    "a GitLab token": (
        rf"(?:gl(?:pat|dt|rtr?|ptt|cbt|oas|soat|ft|imt|agent|ffct)-|{_START}glwt-|GR1348941)"
        rf"{_URL}{{20,}}"
        r"(?:(?:\.[0-9a-z]{2})?\.[0-9a-z]{9}\b)?"
    ),
    "an Atlassian token": rf"AT[AC]TT3{_URL}{{100,}}(?:={_ALNUM}{{8}})?",
    "a Linear key": rf"lin_(?:api|oauth)_{_ALNUM}{{40,}}",
    "a Notion token": rf"ntn_[0-9]{{11}}{_ALNUM}{{35,}}",
    "a Sentry token": rf"sntryu_{_HEX}{{64}}|sntrys_eyJ{_B64}+={{0,2}}_{_B64}{{43}}",
    "a Slack token": rf"(?:xoxe\.)?(?:xox[abceoprs]|xapp|xwfp)-[0-9]+-{_URL}{{12,}}",
    "a Slack webhook": (
        rf"hooks\.slack(?:-gov)?\.com{_SLASH}(?:services|workflows|triggers)"
        rf"(?:{_SLASH}[A-Z0-9]+){{2,3}}{_SLASH}{_ALNUM}{{20,}}"
    ),
    "a Discord token": rf"{_START}[MNO]{_ALNUM}{{23,25}}\.{_URL}{{6}}\.{_URL}{{27,}}",
    "a Discord webhook": (
        rf"discord(?:app)?\.com{_SLASH}api(?:{_SLASH}v[0-9]{{1,2}})?{_SLASH}webhooks"
        rf"{_SLASH}[0-9]{{17,20}}{_SLASH}{_URL}{{60,}}"
    ),
    "a Telegram bot token": rf"[0-9]{{8,}}:AA{_URL}{{32,}}",
    "a Moltbook key": rf"moltbook_sk_{_URL}{{32}}",
    "a Twilio key": rf"\bSK{_HEX}{{32}}\b",
    "a SendGrid key": rf"SG\.{_URL}{{22}}\.{_URL}{{43}}",
    "a Stripe key": rf"(?:[sr]k_(?:live|test)|{_START}sk_org(?:_live|_test)?)_{_ALNUM}{{24,}}",
    "a webhook signing secret": rf"whsec_{_B64}{{32,}}=*",
    "a Square token": rf"sq0(?:atp|csp)-{_URL}{{22,}}",
    "a Shopify token": r"shp(?:at|ca|pa|rt|ss)_[0-9a-fA-F]{32}",
    "an npm token": rf"npms?_{_ALNUM}{{36,}}",
    "a PyPI token": rf"pypi-AgE{_URL}{{50,}}",
    "a RubyGems key": rf"rubygems_{_HEX}{{48}}",
    "a Docker token": rf"dckr_[po]at_{_URL}{{27,}}",
    "a JSON Web Token": rf"eyJ{_URL}{{10,}}\.eyJ{_URL}{{6,}}\.{_URL}{{16,}}",
    "a private key": (
        r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[nr]|[A-Za-z-]+: [^\n\\]*)*"
        rf"{_B64}{{16}}(?:{_B64}|[=\s]|\\[nr])*"
    ),
    "an age key": r"AGE-SECRET-KEY-(?:PQ-)?1[A-Z0-9]{58}",
    "a wallet key": (
        rf"""(?:^|[\s"'`:=(])(?:5[HJK]{_BASE58}{{49}}|[KL]{_BASE58}{{51}})(?:$|[\s"'`.,;)])"""
        rf"|(?i:priv(?:ate)?[ _-]?key){_IS}(?:0x)?[0-9a-fA-F]{{64}}\b"
    ),
    "an extended wallet key": rf"[xyzt]prv{_BASE58}{{107,108}}",
    _IN_A_URL: r"""://[^\s/:@"'<>]{0,64}:[^\s/@"'<>]{3,128}@[A-Za-z0-9\[]""",
}
# Counting up to a mark in every word would make the first pass many times slower, so that pass
# looks for these marks alone.
_MARKS = {
    "an Azure key": r"(?:Account|Access)Key=|JQQJ9|ACDb|APIM|Az(?:Se|Ca|Fu)|\+A(?:St|CR|Sb|Eh)",
    "an Azure client secret": "[78]Q~",
}
_ANY = Patterns((FORMATS | _MARKS).items())
_EACH = {name: Pattern(source) for name, source in FORMATS.items()}
# These are the placeholders of manuals and templates, and the default passwords of services.
_PLACEHOLDER = re.compile(
    rb"(?i)[$%{\[(].*|[x*.]+|(?:my|your|the|db)?[_-]?(?:pass(?:word|wd)?|pwd|secret|token)"
    rb"|change[_-]?me|example|postgres|guest|root|admin|test"
)
_BASE64_DIGITS = f"{string.ascii_letters}{string.digits}+/".encode()
_ROT13 = folding.shift(13)
# A mark at the very start of a text may be the first character of an Azure key, so it goes too.
_LEAD_IN = re.compile(rb"\\[nrt]|(?!\A[+/._~])[^A-Za-z0-9-]?")
# What comes before the filler is too short to be a key, so padding does not hide a real one.
_FILLED_IN = re.compile(rb"(?s)(?:.{0,16}|hooks\.slack[^/]*/[a-z]+/[A-Z0-9/]*/)[xX0_-]{20,}")


def found_in(text: bytes) -> Iterator[tuple[str, int, int]]:
    """Yield the kind, start and end of each secret in `text`."""
    for name in _ANY.found_in(text):
        for start, end in _EACH[name].spans(text):
            if name == _IN_A_URL:
                start, end = text.index(b":", start + 1) + 1, end - 2
                # The wall also checks text in ROT13, where a placeholder appears rotated.
                password = text[start:end]
                if not any(map(_PLACEHOLDER.fullmatch, (password, password.translate(_ROT13)))):
                    yield name, start, end
            elif not _is_example(name, text[start:end]):
                lead_in = _LEAD_IN.match(text, start)
                yield name, lead_in.end() if lead_in else start, end


def _is_example(name: str, match: bytes) -> bool:
    """Recognise the keys of AWS's manuals, and stand-ins such as a row of zeros."""
    if _FILLED_IN.fullmatch(match):
        return True
    if "A2A Comms" in name:
        # The whole value must repeat, or filler after a real one would excuse it.
        value = match[len(match.rstrip(_BASE64_DIGITS)) :]
        return match[-32:-16] == match[-16:] and value[16:] == value[:-16]
    return "AWS" in name and match.endswith((b"EXAMPLE", b"EXAMPLEKEY"))
