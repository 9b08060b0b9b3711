"""Tokens that open nothing, and ways to disguise text. Built here, so no scanner flags this file."""

import base64
import codecs
import random
import string

ALNUM = string.ascii_letters + string.digits
URL, HEX, CAPITALS = ALNUM + "-_", "0123456789abcdef", string.ascii_uppercase + "234567"
BASE58 = ALNUM.translate(str.maketrans("", "", "0OIl"))


def tokens(seed=0):
    """One of each kind that the wall knows, by the wall's name for it."""
    chance = random.Random(seed)

    def some(count, alphabet=ALNUM):
        return "".join(chance.choices(alphabet, k=count))

    def digits(count):
        return some(count, string.digits)

    def blob(size):
        return base64.b64encode(chance.randbytes(size)).decode()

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
        "a Google API key": "AIza" + some(35, URL),
        "a Google OAuth secret": "GOCSPX-" + some(28, URL),
        "an Azure key": "AccountKey=" + blob(64),
        "a DigitalOcean token": "dop_v1_" + some(64, HEX),
        "a Vault token": "hvs." + some(90, URL) + "1",
        "a Tailscale key": "tskey-auth-" + f"{some(12)}CNTRL-{some(32)}",
        "a Databricks token": "dapi" + some(32, HEX),
        "a GitHub token": "ghp_" + some(36),
        "a GitLab token": "glpat-" + some(20, URL),
        "an Atlassian token": "ATATT3" + some(186, URL),
        "a Linear key": "lin_api_" + some(40),
        "a Slack token": "xoxb-" + f"{digits(12)}-{digits(13)}-{some(24)}",
        "a Slack webhook": "https://hooks.slack.com/services/"
        + f"T{digits(8)}/B{digits(8)}/{some(24)}",
        "a Discord token": f"M{some(25)}.{some(6)}.{some(38)}",
        "a Discord webhook": "https://discord.com/api/webhooks/" + f"{digits(19)}/{some(68)}",
        "a Telegram bot token": f"{digits(10)}:AA{some(33, URL)}",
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
