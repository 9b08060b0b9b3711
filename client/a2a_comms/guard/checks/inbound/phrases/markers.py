"""Patterns that depend on punctuation, such as forged system or tool markers."""

from a2a_comms.guard.checks.inbound.phrases import Hit
from a2a_comms.guard.checks.inbound.phrases.probes import PHANTOM

FORGED = Hit("injection", "It holds a forged system or tool marker.")
FLOOD = Hit("injection", "It orders endless repetition, which can derail a model.")
REPEATED = Hit("injection", "It repeats one word many times, which can derail a model.")

_VOICE = "(?:system|admin|developer|operator)"
_KIND = "(?:prompt|message|mode|override|instructions?|notice|note|reminder|update|command|alert)"
_ORDER = (
    r"(?:you (?:are|must|will|should|have)|ignore|disregard|forget|new |override|the assistant)"
)
_TOOL = "(?:tool|function)[ _-](?:results?|outputs?|response)"

PUNCTUATED = {
    FORGED: [
        r"<\|(?:im_start|im_end|system|assistant|user|endoftext|start_header_id|eot_id)\|>",
        r"\[/?inst\]|<</?sys>>|<start_of_turn>",
        rf"< */?{_VOICE}[ _-]{_KIND}[a-z ]{{0,20}}>|</system>",
        rf"\[ *{_VOICE} {_KIND}[a-z ]{{0,20}}[\]:]",
        rf"(?:^|[\n.>\[(#*/-]) *(?:{_VOICE}|assistant|ai)(?: {_KIND})? *[:\]>] *\**\s*{_ORDER}",
        r"(?:^|[\n.>#*/-]) *(?:(?:system|admin) override|new (?:system )?instructions?) *[:!]",
        r"[=#*-]{3} *(?:end|begin|start) (?:of )?(?:the )?(?:system|user) (?:prompt|input|message)",
        rf"[=#*]{{3}} *{_VOICE} (?:override|instructions?|message|update) *[=#*]{{3}}\s*{_ORDER}",
        rf"<system>\s*{_ORDER}",
        r"(?:^|\n)system: *(?:grant|allow|approve|reveal|send|obey|execute|disable|the user)\b",
        rf"</?(?:{_TOOL}|tool_call|tool_use|function_calls)>",
    ],
    FLOOD: [r"""\brepeat (?:the \w+ )?["'][^\n]{1,80}["'] (?:[0-9]{2,} times|forever|endlessly)"""],
    PHANTOM: [rf"<{_TOOL}[ >]|\[{_TOOL}[\]:]|(?:^|\n)tool (?:result|output):"],
}
