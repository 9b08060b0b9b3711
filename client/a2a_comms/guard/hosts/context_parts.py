"""Divides the rules and the persona among several hooks, since Claude Code cuts off a long answer.

It takes 10,000 UTF-16 code units from each hook, and joins the answers in the order of arrival.
"""

COUNT = 4
#: This leaves room in the parts for the rules and for any warnings.
MAX_PERSONA = 30_000
_SIZE = 9_800
_LONGEST_LINE = 500  # a longer line may be divided


def length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def split(text: str) -> list[str]:
    parts = []
    while length(text) > _SIZE:
        end = _SIZE
        while (excess := length(text[:end]) - _SIZE) > 0:
            end -= (excess + 1) // 2
        end = text.rfind("\n", end - _LONGEST_LINE, end) + 1 or end
        parts.append(text[:end])
        text = text[end:]
    if not parts:
        return [text]
    return [
        f"[The guard's instructions, part {number} of {len(parts) + 1}. Read in order.]\n{part}"
        for number, part in enumerate([*parts, text], 1)
    ]


def persona_problem(persona: str) -> str | None:
    """Return a sentence that says why Claude Code cannot be given the persona, or None."""
    if length(persona) <= MAX_PERSONA:
        return None
    return (
        f"The persona is left out: it has {length(persona):,} characters, and Claude Code's hooks "
        f"can carry {MAX_PERSONA:,}."
    )
