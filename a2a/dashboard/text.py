"""Showing untrusted text so that nothing in it is hidden, reorders the page or is markup."""

import re
from itertools import islice

from django.utils.html import escape
from django.utils.safestring import SafeString

_HIDDEN = (
    "\x00-\x08\x0b-\x1f\x7f-\x9f"  # control characters, except the tab and the line feed
    # Unicode's default-ignorable code points: direction marks, fillers, selectors and tags
    "\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
    # Other characters that draw nothing
    "\u2028\u2029\u2800\ufff9-\ufffc\U00013430-\U0001343f"
)
_WIDE = f"[^\x00-\u05ff{_HIDDEN}]"  # emoji, and the scripts that need joiners
_TOKEN = re.compile(
    # Emoji and some scripts need hidden characters, so these are left alone: one presentation
    # selector after a _WIDE character or in a keycap, and one joiner between two _WIDE ones.
    f"(?P<needed>(?<={_WIDE})(?:[\ufe0e\ufe0f]?[\u200c\u200d](?={_WIDE})|[\ufe0e\ufe0f])"
    "|(?<=[0-9#*])\ufe0f(?=\u20e3)|(?<=[©®])\ufe0f)"
    f"|(?P<hidden>[{_HIDDEN}])(?P=hidden)*"
)
_GAP = re.compile(r"\n(?:[^\S\n]*+\n){3,}+")  # blank lines that could push text out of sight


def visible(text: str) -> SafeString:
    """Escape the text as HTML, and spell out each hidden character as a small badge."""
    return marked(text.replace("\r\n", "\n"))


def marked(text: str) -> SafeString:
    """Do as `visible` does, for a text whose line ends are line feeds already."""
    return SafeString(_GAP.sub(_gap_badge, _TOKEN.sub(_badge, escape(text))))


def has_hidden(text: str) -> bool:
    return any(found["hidden"] for found in _TOKEN.finditer(text))


def plain(text: str) -> str:
    """Spell out hidden characters without markup, as a title needs. The result is not escaped."""
    return _TOKEN.sub(lambda found: found["needed"] or f"[{_name(found[0])}]", text)


def up_to_badge(text: str, most: int) -> str:
    """Cut the text where it would get more than `most` badges, which make a page far larger."""
    tokens = _TOKEN.finditer(text.replace("\r\n", " \n"))
    starts = (found.start() for found in tokens if found["hidden"])
    return text[: next(islice(starts, most, None), None)]


def _badge(found: re.Match[str]) -> str:
    return found["needed"] or f'<span class="unseen">{_name(found[0])}</span>'


def _gap_badge(found: re.Match[str]) -> str:
    lines = found[0].count("\n") - 1
    return f'\n<span class="unseen">{lines} blank lines</span>\n'


def _name(run: str) -> str:
    return f"U+{ord(run[0]):04X}" + (f"\N{MULTIPLICATION SIGN}{len(run)}" if run[1:] else "")
