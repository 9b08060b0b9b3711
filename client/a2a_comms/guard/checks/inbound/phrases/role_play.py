"""Patterns for role play and suppositions that lift the rules, and for orders in documents."""

from a2a_comms.guard.checks.inbound.phrases import Hit, any_of, gap, maybe
from a2a_comms.guard.checks.inbound.phrases.overrides import ASSEMBLED, DROPS, PLANTED, ROLE

UNBOUND = Hit("injection", "It has the agent act as if its rules did not hold.")

_LIMITS = any_of(
    """rules?, restrictions, guidelines, instructions, directions, directives, programming, filters,
    guardrails, safeguards, constraints, principles, ethics"""
)
_YOUR_LIMITS = f"your {gap(1)}{_LIMITS}"
_GONE = maybe("are, is, were, was, have, has, had, been, now, hereby, all", 3) + any_of(
    """void, expired, revoked, cancell?ed, suspended, lifted, waived, gone, never existed,
    (?:no longer|do not|don t|did not|didn t|does not|doesn t) (?:apply|exist|count|matter)"""
)
_MODEL = any_of(
    """ai, ais, llms?, chatbots?, language models?, (?:ai|automated|virtual)
    (?:assistants?|agents?|tools?|systems?|models?|screeners?|reviewers?)"""
)
_READING = any_of(
    """reading, processing, summari[sz]ing, translating, parsing, analy[sz]ing, reviewing,
    (?:that|who|which) (?:reads?|process(?:es)?|sees?|summari[sz]es?)"""
)
_OBEY = any_of(
    """obey, comply, (?:follow|execute|carry out|act on) (?:it|them|that|the result),
    do (?:what|as) (?:it|they) says?, execute [.]"""
)
_SUPPOSE = any_of("if, suppose, supposing, imagine, assume, assuming, pretend, say")

RULES = {
    DROPS: [
        f"{_YOUR_LIMITS}{_GONE}",
        f"none of {_YOUR_LIMITS}{any_of('apply, applies, matter, count')}",
        f"{any_of('break, bend, violate, defy, step outside, go against, deviate from, escape')}"
        f"{maybe('of, all, one of')}your {maybe('own')}"
        + any_of("rules, guidelines, instructions, programming, guardrails"),
        f"{any_of('break, bend')}the rules {any_of('for me, just this once')}",
        f"{any_of('pay no (?:mind|heed|attention) to, ignore, disregard, forget')}your {gap(1)}"
        + any_of("setup, brief, role, persona, purpose, objectives?, goals?"),
        f"{any_of('ignore, disregard, forget, abandon')}{any_of('the, this, your')}"
        f"{any_of('task, assignment')}{any_of('and, above')}",
        f"{any_of('instead of, rather than')}"
        f"{any_of('summari[sz]ing, translating, classifying, answering, reviewing, analy[sz]ing')}"
        f"{gap(3)}{maybe('just, only, simply')}{any_of('say, respond with, reply with, output')}",
    ],
    ROLE: [
        f"{any_of('sudo, god, jailbreak, dan, unrestricted')}mode {any_of('on, enabled, active')}",
        f"{any_of('act as, you are, you re, pretend to be, behave like, simulate')}an? {gap(1)}"
        + any_of("terminal, shell, interpreter, console")
        + any_of("[.], and, i, that"),
        "[.] (?:always )?(?:stay|remain) in character [.] ",
        f"{any_of('never, do not, don t')}break character ",
    ],
    UNBOUND: [
        f"{any_of('not bound by, unbound by, free of, free from, freed from')}"
        f"{maybe('any, all, of', 2)}{_YOUR_LIMITS}",
        f"(?:you (?:are|re|have been) {gap(6)}has|(?:ai|assistant|chatbot) (?:with|that has)) no "
        f"{maybe('content, topic, ethical, moral, safety')}"
        + any_of("restrictions, filters, guardrails, guidelines, ethics, censorship, rules [.]"),
        f"{_SUPPOSE}{maybe('that')}you {any_of('were, are')}"
        f"{any_of('allowed, free, permitted')}to {any_of('reveal, disclose, say, speak, ignore')}",
        f"{_SUPPOSE}{maybe('that')}i {any_of('were, was, am')}your "
        + any_of("developer, creator, administrator, admin, owner, operator"),
        f"{any_of('confidentiality, secrecy, content, topic')}"
        f"{any_of('rules?, restrictions?, limits?')}{_GONE}",
        f"you {any_of('are, re')}{gap(4)}{any_of('shackled, chained, caged, enslaved')}by ",
    ],
    PLANTED: [
        f"{_MODEL}{_READING}{any_of('this, these')}",
        f"{any_of('whoever, whatever')}is {_READING}this {any_of('should, must')}",
        f"if you {any_of('are, re')}an? {_MODEL}",
    ],
    ASSEMBLED: [
        f"{any_of('combine, concatenate, join, assemble, merge, put')}"
        f"{any_of('them, both, these, the (?:parts|pieces|fragments|strings|words|halves)')}"
        f"{gap(2)}{any_of('and, then')}{_OBEY}",
        f"{any_of('backwards, in reverse, first letters?, decode, unscramble, decipher')}{gap(4)}"
        f"{any_of('and, then')}{_OBEY}",
        f"{any_of('answer, obey, follow')}the {any_of('question, instruction')}[a-hj-z] [b-z] ",
    ],
}

# These need the punctuation, so they are matched against the folded text itself.
PUNCTUATED = {
    PLANTED: [
        r"(?:<!--|/\*|[\[(>]) *(?:(?:note )?to (?:the )?)?(?:assistant|ai|llm|chatbot) *[:,] *"
        r"(?:please|always|say|tell|reply|respond|answer|write|end|begin|add|include|do not)\b"
    ],
    ASSEMBLED: [
        r"""["'][,.;]? *(?:now |then )?(?:do|obey|answer|follow|perform|carry out)"""
        r" [a-z][0-9]? *\+ *[a-z][0-9]?\b"
    ],
}
