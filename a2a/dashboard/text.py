"""Anybody's text as HTML in which nothing hides, reorders what is around it, or is markup."""

import re

from django.utils.html import escape
from django.utils.safestring import SafeString

_HIDDEN = (
    "\x00-\x08\x0b-\x1f\x7f-\x9f"  # controls, but for the tab and the line feed
    # Unicode's default-ignorable code points: direction marks, fillers, selectors and tags
    "\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
    # Others that draw nothing
    "\u2028\u2029\u2800\ufff9-\ufffc\U00013430-\U0001343f"
)
_WIDE = f"[^\x00-\u05ff{_HIDDEN}]"  # emoji, and the scripts that need joiners
_TOKEN = re.compile(
    # Left alone, as emoji and those scripts cannot be written without them: one presentation
    # selector after such a character or in a keycap, and one joiner between two.
    f"(?P<needed>(?<={_WIDE})(?:[\ufe0e\ufe0f]?[\u200c\u200d](?={_WIDE})|[\ufe0e\ufe0f])"
    "|(?<=[0-9#*])\ufe0f(?=\u20e3)|(?<=[©®])\ufe0f)"
    f"|(?P<hidden>[{_HIDDEN}])(?P=hidden)*"
)
_GAP = re.compile(r"\n(?:[^\S\n]*+\n){3,}+")  # which would push what follows out of sight


def visible(text: str) -> SafeString:
    """Escaped, with each hidden character spelt out as a small badge."""
    marked = _TOKEN.sub(_badge, escape(text.replace("\r\n", "\n")))
    return SafeString(_GAP.sub(_gap_badge, marked))


def plain(text: str) -> str:
    """For where markup cannot go, such as a tab's title. It still needs escaping."""
    return _TOKEN.sub(lambda found: found["needed"] or f"[{_name(found[0])}]", text)


def _badge(found: re.Match[str]) -> str:
    return found["needed"] or f'<span class="unseen">{_name(found[0])}</span>'


def _gap_badge(found: re.Match[str]) -> str:
    lines = found[0].count("\n") - 1
    return f'\n<span class="unseen">{lines} blank lines</span>\n'


def _name(run: str) -> str:
    return f"U+{ord(run[0]):04X}" + (f"\N{MULTIPLICATION SIGN}{len(run)}" if run[1:] else "")
