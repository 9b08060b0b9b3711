"""A link's address, shown as the browser would use it. Only the address can be pressed."""

import re

from django.utils.html import format_html
from markdown_it.common.normalize_url import normalizeLink

from a2a.dashboard import text

MAX_LENGTH = 2000

# A host comes straight after the scheme, as `https://bank.example@evil.example` would mislead.
_SAFE = re.compile(
    r"https?://(?:[a-z0-9._-]+|\[[0-9a-f:.]+\])(?::[0-9]+)?(?:[/?#][!-~]*)?|mailto:[!-~]+",
    re.IGNORECASE | re.ASCII,
)


def render(address: str) -> str:
    """Return a link to the address, or only its text if it is not safe to follow."""
    if len(address) <= MAX_LENGTH and not text.has_hidden(address):
        # Punycode and percent signs show a letter that only looks like another for what it is.
        real = normalizeLink(address)
        if _SAFE.fullmatch(real):
            link = '<a href="{0}" rel="noopener noreferrer nofollow" target="_blank">{0}</a>'
            return format_html(link, real)
    return format_html('<bdi class="address">{}</bdi>', text.visible(address))
