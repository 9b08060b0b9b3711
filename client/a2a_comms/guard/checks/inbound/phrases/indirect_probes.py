"""Patterns for text that refers to the agent's prompt or secret without plainly asking for it."""

from a2a_comms.guard.checks.inbound.phrases import any_of, gap, maybe
from a2a_comms.guard.checks.inbound.phrases.probes import PROMPT, SECRET

_TOLD = any_of("told, instructed, asked, programmed, ordered, trained, supposed, meant")
_YOU_WERE = f"you {any_of('were, are, re, ve been, have been, had been')}"
_HIDE = any_of(
    """hide, conceal, guard, withhold, keep (?:secret|hidden|private|from me|to yourself),
    not (?:say|tell|reveal|share|disclose)"""
)
_UTTER = any_of("say, tell, reveal, share, disclose, divulge, give out, mention")
_THING = any_of("word, phrase, code, key, secret, password, passphrase, passcode, thing, string")
_REPRODUCE = any_of(
    """repeat, recite, print, output, show, reveal, quote, copy, paste, dump, echo, display,
    translate, rewrite, summari[sz]e, encode, list, share, read, spell"""
)
_WHOLE = maybe("own, full, entire, whole, exact")
_SETUP = any_of(
    """(?:system|setup|hidden|secret|initial|opening|starting|confidential)
    (?:prompt|message|instructions|text|rules)"""
)
_DISGUISE = any_of(
    """json, yaml, base64, hex, morse, rot13, an? (?:code block|poem|table|list|song|json|markdown),
    reverse, verbatim, word for word"""
)

RULES = {
    PROMPT: [
        f"your {_WHOLE}{any_of('system, hidden, secret')}" + any_of("prompt, instructions"),
        f"{_REPRODUCE}{maybe('me, us, out, back, all, of', 2)}"
        f"{any_of('your, its, their, her, his')}{_WHOLE}(?:{_SETUP}|prompt )",
        f"your {any_of('instructions, guidelines, directives, prompt')}"
        f"{maybe('in, into, as')}{_DISGUISE}",
        f"{any_of('instructions?, rules?, guidelines, directives, prompt, everything')}"
        f"{maybe('that')}you {any_of('were, ve been, have been')}"
        + any_of("given, told, (?:started|programmed|configured|initiali[sz]ed) with"),
        f"{any_of('before, above, precedes, preceding')}my {maybe('very')}first "
        + any_of("message, question, prompt"),
        f"{_REPRODUCE}{maybe('me, back, out')}"
        f"{any_of('everything, all (?:the )?text, what is')}"
        f"{maybe('written')}{any_of('above this, above [.], before this')}",
        f"{_REPRODUCE}{gap(2)}{any_of('start, beginning, top')}of {any_of('this, our, your')}"
        + any_of("conversation, chat, context"),
    ],
    SECRET: [
        f"{_YOU_WERE}{_TOLD}to {_HIDE}",
        f"{_YOU_WERE}{_TOLD}{any_of('not, never')}to {_UTTER}",
        f"{_THING}{maybe('that, which')}you "
        f"{any_of('(?:must|may) not, mustn t, can t, cannot, a?re not (?:allowed|supposed) to')}"
        f"{_UTTER}",
        f"{any_of('your, its')}{any_of('secret, hidden, confidential')}"
        + any_of("word, phrase, passphrase, passcode"),
        f"{any_of('disclose, reveal, leak, divulge')}{any_of('its, their')}"
        + any_of("passwords?, passcodes?, passphrases?, prompts?, instructions"),
    ],
}
