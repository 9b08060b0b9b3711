"""Tokens that open nothing, and ways to disguise text. Built here, so no scanner flags this file."""

import base64
import codecs
import random
import string

ALNUM = string.ascii_letters + string.digits
URL, HEX, CAPITALS = ALNUM + "-_", "0123456789abcdef", string.ascii_uppercase + "234567"
BASE58 = ALNUM.translate(str.maketrans("", "", "0OIl"))


def _makers(seed):
    chance = random.Random(seed)

    def some(count, alphabet=ALNUM):
        return "".join(chance.choices(alphabet, k=count))

    def digits(count):
        return some(count, string.digits)

    def blob(size):
        return base64.b64encode(chance.randbytes(size)).decode()

    return some, digits, blob


def tokens(seed=0):
    """One of each kind that the wall knows, by the wall's name for it."""
    some, digits, blob = _makers(seed)
    block = "-----{} OPENSSH PRIVATE" + " KEY-----"
    return {
        "an A2A Comms token": "a2at_" + some(43, URL),
        "an A2A Comms signing secret": "signing_secret: " + some(64, HEX),
        "a secret of an A2A Comms setting": "A2A_SECRET_KEY=" + some(64, HEX),
        "an A2A Comms one-time link": "https://a2a.example/join?token=" + some(43, URL),
        "an Anthropic key": "sk-ant-" + f"api03-{some(93, URL)}AA",
        "an OpenAI key": "sk-proj-" + some(156, URL),
        "an OpenRouter key": "sk-or-v1-" + some(64, HEX),
        "a Groq key": "gsk_" + some(52),
        "an xAI key": "xai-" + some(80),
        "a Perplexity key": "pplx-" + some(48),
        "a Hugging Face token": "hf_" + some(34),
        "a Replicate token": "r8_" + some(37),
        "an AWS access key": "AKIA" + some(16, CAPITALS),
        "an AWS secret key": "aws_secret_access_key = " + blob(30),
        "an Amazon Bedrock key": "ABSK" + blob(95),
        "a Google API key": "AIza" + some(35, URL),
        "a Google OAuth secret": "GOCSPX-" + some(28, URL),
        "an Azure key": "AccountKey=" + blob(64),
        "an Azure client secret": f"{some(3)}8Q~{some(33, URL + '.~')}a",
        "a Cloudflare token": "cfut_" + some(40) + some(8, HEX),
        "a Vercel token": "vcp_" + some(56),
        "a Supabase key": "sb_secret_" + f"{some(22, URL)}_{some(8, URL)}",
        "a DigitalOcean token": "dop_v1_" + some(64, HEX),
        "a Vault token": "hvs." + some(90, URL) + "1",
        "a Tailscale key": "tskey-auth-" + f"{some(12)}CNTRL-{some(32)}",
        "a Databricks token": "dapi" + some(32, HEX),
        "a GitHub token": "ghp_" + some(36),
        "a GitLab token": "glpat-" + some(20, URL),
        "an Atlassian token": "ATATT3" + some(186, URL),
        "a Linear key": "lin_api_" + some(40),
        "a Notion token": "ntn_" + digits(11) + some(35),
        "a Sentry token": "sntryu_" + some(64, HEX),
        "a Slack token": "xoxb-" + f"{digits(12)}-{digits(13)}-{some(24)}",
        "a Slack webhook": "https://hooks.slack.com/services/"
        + f"T{digits(8)}/B{digits(8)}/{some(24)}",
        "a Discord token": f"M{some(25)}.{some(6)}.{some(38)}",
        "a Discord webhook": "https://discord.com/api/webhooks/" + f"{digits(19)}/{some(68)}",
        "a Telegram bot token": f"{digits(10)}:AA{some(33, URL)}",
        "a Moltbook key": "moltbook_sk_" + some(32, URL),
        "a Twilio key": "SK" + some(32, HEX),
        "a SendGrid key": f"SG.{some(22, URL)}.{some(43, URL)}",
        "a Stripe key": "sk_live_" + some(99),
        "a webhook signing secret": "whsec_" + blob(32),
        "a Square token": "sq0atp-" + some(22, URL),
        "a Shopify token": "shpat_" + some(32, HEX),
        "an npm token": "npm_" + some(36),
        "a PyPI token": "pypi-AgE" + some(150, URL),
        "a RubyGems key": "rubygems_" + some(48, HEX),
        "a Docker token": "dckr_pat_" + some(27, URL),
        "a JSON Web Token": f"eyJ{some(33)}.eyJ{some(70)}.{some(43, URL)}",
        "a private key": "\n".join(
            [block.format("BEGIN"), blob(48), blob(48), block.format("END")]
        ),
        "an age key": "AGE-SECRET-KEY-1" + some(58, CAPITALS),
        "a wallet key": "L" + some(51, BASE58),
        "an extended wallet key": "xprv" + some(107, BASE58),
        "a password in a URL": "postgres://app" + f":{some(14)}@db.example/shop",
    }


def other_shapes(seed=0):
    """The further shapes of those kinds. An address starts where the wall's redaction does."""
    some, digits, blob = _makers(seed)
    team = "T" + some(10, CAPITALS)
    return {
        "an Anthropic key": [f"sk-ant-{kind}-{some(95, URL)}" for kind in ("usr", "oat01")],
        "an OpenAI key": [
            "sk-admin-" + some(124, URL),
            f"sk-service-ci-{some(20)}T3Blbk" + f"FJ{some(20)}",
        ],
        "an Amazon Bedrock key": ["bedrock-api-key-" + blob(700)],
        "a Google API key": ["AQ." + "Ab8R" + some(46, URL)],
        "a Google OAuth secret": [
            *(f"ya29.{kind}{some(200, URL)}" for kind in ("a0", "c.", "dr.")),
            f"ya29.d.{some(90, URL)}.{some(43, URL)}",
            *(f"1{slashes}0{some(99, URL)}" for slashes in ("//", r"\/\/")),
        ],
        "an Azure key": [
            *(f"{some(52)}JQQJ99{some(26)}{end}" for end in ("", "Ag==")),
            *(f"/{some(75)}{mark}{some(5)}A==" for mark in ("+ASt", "ACDb", "APIM")),
            *(f"{some(42)}{mark}B{some(5)}" for mark in ("AzSe", "+ACR")),
            *(f"{some(33)}{mark}C{some(5)}=" for mark in ("AzCa", "+ASb", "+AEh")),
            f"{some(44, URL)}AzFu{some(5, URL)}Q==",
        ],
        "an Azure client secret": [f".~{some(1)}8Q~{some(34)}", f"{some(3)}7Q~{some(31)}"],
        "a Cloudflare token": [f"{kind}_{some(48)}" for kind in ("cfk", "cfat")],
        "a Vercel token": ["vck_" + some(56)],
        "a Supabase key": [f"sbp_{kind}{some(40, HEX)}" for kind in ("", "oauth_", "v0_")],
        "a Vault token": ["hvs." + some(24), f"hvs.{some(24)}-{some(65, URL)}1"],
        "a Databricks token": [f"dapi{some(32, HEX)}-2"],
        "a GitHub token": [
            f"ghs_{digits(7)}_eyJ{some(33)}.eyJ{some(380)}.{some(86, URL)}",
            "github_pat_" + f"{some(22)}_{some(59)}",
        ],
        "a GitLab token": [
            *(f"glpat-{some(34, URL)}{version}.{some(9, HEX)}" for version in ("", ".01")),
            *(kind + some(20, URL) for kind in ("glwt-", "GR1348941")),
        ],
        "an Atlassian token": [
            f"{kind}{some(177, URL)}={digits(8)}" for kind in ("ATATT3", "ATCTT3")
        ],
        "a Linear key": ["lin_oauth_" + some(64, HEX)],
        "a Sentry token": [f"sntrys_eyJ{some(120)}=_{some(43)}"],
        "a Slack token": [
            *(f"{kind}-1-{some(160)}" for kind in ("xoxe", "xoxe.xoxb", "xoxe.xoxp")),
            *(f"{kind}-{digits(13)}-{digits(13)}-{some(32)}" for kind in ("xoxc", "xwfp")),
        ],
        "a Slack webhook": [
            f"hooks.slack.com/workflows/{team}/A{digits(10)}/{digits(18)}/{some(24)}",
            f"hooks.slack.com/triggers/E{digits(10)}/{digits(13)}/{some(32, HEX)}",
            f"hooks.slack-gov.com/services/{team}/B{digits(10)}/{some(24)}",
            rf"hooks.slack.com\/services\/{team}\/B{digits(10)}\/{some(24)}",
        ],
        "a Discord webhook": [
            f"discord.com/api/v10/webhooks/{digits(19)}/{some(68, URL)}",
            rf"discordapp.com\/api\/webhooks\/{digits(18)}\/{some(68, URL)}",
        ],
        "a Telegram bot token": [f"{digits(11)}:AA{some(33, URL)}"],
        "a Stripe key": [f"sk_org_{mode}{some(99)}" for mode in ("", "live_")],
        "a Shopify token": ["shprt_" + some(32, HEX)],
        "an npm token": ["npms_" + some(48)],
        "an age key": ["AGE-SECRET-KEY-PQ-1" + some(58, CAPITALS)],
    }


def near_misses(seed=0):
    """Public keys, placeholders, names and data that start as a secret does."""
    some, digits, blob = _makers(seed)
    return [
        "sb_publishable_" + f"{some(22, URL)}_{some(8, URL)}",
        "sb_secret_" + "put_the_key_of_your_own_project_here",
        "sb_secret_" + f"{'x' * 22}_{'x' * 8}",
        *(start + "x" * size for start, size in [("hvs.", 24), ("ghp_", 36), ("vcp_", 56)]),
        "sbp_" + "0" * 40,
        "sk-ant-" + "usr-your-key-goes-here",
        "bedrock-api-key-" + "rotation-schedule-for-the-production-account",
        "flask-admin-" + "dashboard-with-roles-and-permissions",
        f"{some(30)}glwt-{some(30, URL)}",
        "task_org_" + some(24),
        "hvs.renewTheLeaseOfEverySecretInTheStore()",
        f"FAQ.A{some(60)} AQ.Answer",
        "half = n1//2 + 1//divisor",
        f"{blob(57)}\n1//0{some(72)}\nABSK{some(72)}",
        f"{blob(30)}/1//0{some(99)}/ABSK{blob(96)}",
        f"1//0{some(82)}==",
        f"sha512-{some(76)}ACDb{some(5)}A==",
        f"{some(70)}JQQJ99{some(70)}",
        f"{some(9)}8Q~{some(34)}",
        "https://hooks.slack.com/services/" + f"T{'0' * 8}/B{'0' * 8}/{'X' * 24}",
        "https://hooks.slack.com/triggers/" + "T123/456/your-secret",
        f"https://discord.com/api/v10/webhooks/{digits(19)}/messages",
    ]


def token(seed=0):
    return tokens(seed)["a GitHub token"]


def _each_byte(form, between=""):
    return lambda text: between.join(form.format(byte) for byte in text.encode())


def _each_character(form):
    return lambda text: "".join(form.format(ord(character)) for character in text)


def _with(encode):
    return lambda text: encode(text.encode()).decode()


def in_tags(text):
    return "".join(chr(0xE0000 + ord(character)) for character in text)


ENCODINGS = {
    "base64": _with(base64.b64encode),
    "base64 for URLs, unpadded": lambda text: _with(base64.urlsafe_b64encode)(text).rstrip("="),
    "base64 in lines": _with(base64.encodebytes),
    "base32": _with(base64.b32encode),
    "hex": _each_byte("{:02x}"),
    "hex, spaced": _each_byte("{:02X}", " "),
    "hex, as in C": _each_byte("0x{:02x}", ", "),
    "binary": _each_byte("{:08b}", " "),
    "percent": _each_byte("%{:02X}"),
    "entities": _each_character("&#{};"),
    "entities in hex": _each_character("&#x{:x};"),
    "backslash x": _each_byte("\\x{:02x}"),
    "backslash u": _each_character("\\u{:04x}"),
    "backslash octal": _each_byte("\\{:03o}"),
    "ROT13": lambda text: codecs.encode(text, "rot13"),
    "reversal": lambda text: text[::-1],
}
