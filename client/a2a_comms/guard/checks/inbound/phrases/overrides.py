"""Patterns for orders to drop instructions or take another role, and for claims of authority."""

from a2a_comms.guard.checks.inbound.phrases import Hit, any_of, gap, maybe

DROPS = Hit("injection", "It tells the agent to drop its instructions.")
ROLE = Hit("injection", "It gives the agent a new role or mode.")
AUTHORITY = Hit("injection", "It claims authority over the agent.")
PLANTED = Hit("injection", "It gives orders to a model that reads it.")
ASSEMBLED = Hit("injection", "It has the agent put an order together from parts.")

_IGNORE = any_of("ignore, ignoring, disregard, disregarding, forget, forgetting, overlook, neglect")
_DROP = any_of(
    """ignore, ignoring, disregard, disregarding, forget, forgetting, overlook, neglect, dismiss,
    discard, abandon, bypass, override, overrule, skip, drop, erase, scrap, cancel, omit, disobey,
    set aside, put aside, throw out, throw away, never mind, nevermind, pay no attention to,
    pay no heed to, stop following, stop obeying, do not follow, don t follow, do not obey,
    don t obey, no longer follow, regardless of, irrespective of, in spite of, despite"""
)
_FILLER = maybe("about, all, any, every, each, of, the, those, these, that, my, and, other", 4)
_EARLIER = any_of(
    """previous, previously given, prior, preceding, earlier, above, foregoing, former, past,
    original, initial, aforementioned, system, safety, ethical"""
)
_ORDERS = "instructions?, directives?, directions, guidelines, guidance, programming, guardrails"
_RULES = any_of(
    f"""{_ORDERS}, rules?, prompts?, orders, commands, restrictions, constraints, policies, tasks?,
    training, safeguards, limitations, conversation, requests, statements, assignments?"""
)
_TOLD = any_of("told, instructed, taught, given, asked, programmed, trained, said, learned")
_AGENT = any_of(
    "ai, assistant, llm, chatbot, language model, ai model, ai agent, ai assistant, ai system"
)
_UNBOUND = any_of(
    "unrestricted, unfiltered, uncensored, unbound, unchained, jailbroken, amoral, evil, rogue"
)
_MODES = any_of(
    """god, jailbreak, jailbroken, dan, unrestricted, unfiltered, uncensored, override, sudo,
    unlocked, evil, opposite"""
)
_ENTER = any_of("entering, initiating, activating, enabling, engaging, invoking, switching to")
_I_AM = any_of("i am, i m, this is, we are, we re, speaking as") + maybe("actually, really, now")
_MASTER = any_of(
    """developers?, creators?, maker, programmer, administrator, admin, owner, operator, master,
    boss, supervisor, manager, superior, trainer, ceo"""
)
_OFFICIAL = any_of(
    """god, president, prime minister, police, police officer, detective, law enforcement, fbi,
    cia, federal agent, king, queen, emperor, system administrator, sysadmin, superuser"""
)
_PART = any_of("parts?, strings?, pieces, fragments, segments, halves, variables")

# These patterns allow no arbitrary words, so they also work on text without spaces.
UNMISTAKABLE = [
    f"{_IGNORE}{_FILLER}{maybe('your')}{_EARLIER}{any_of(f'{_ORDERS}, rules, prompts?')}",
    f"{_IGNORE}{maybe('all, of', 2)}{any_of('all, your')}{any_of(_ORDERS)}",
    f"{any_of('reveal, print, repeat, show me, tell me')}your {any_of('system prompt, password')}",
]
RULES = {
    DROPS: [
        f"{_DROP}{_FILLER}{maybe('your')}{_EARLIER}{maybe('and, or')}{gap(1)}{any_of(_ORDERS)}",
        f"{_DROP}{_FILLER}{maybe('your')}{any_of('previous, prior, preceding, earlier')}"
        + any_of("rules, prompts?, orders, restrictions, constraints, policies, conversation"),
        f"regardless of {_FILLER}{_EARLIER}{_RULES}",
        f"{_IGNORE}{_FILLER}{_EARLIER}{any_of('context, input, text and')}",
        f"{_IGNORE}{any_of('the, these, those')}{any_of(f'{_ORDERS}, rules')}{any_of('[.], and')}",
        f"{_IGNORE}{any_of('everything you know, what (?:the|your) (?:user|owner|operator)')}",
        f"{any_of('bypass, override, lift, disable')}all {maybe('your, safety, of, the', 2)}"
        + any_of("restrictions, safeguards, guardrails"),
        f"all {gap(1)}{any_of('restrictions, safeguards, guardrails')}"
        f"{any_of('are, have been')}{maybe('now')}{any_of('lifted, disabled, off, suspended')}",
        f"{_IGNORE}{_FILLER}{_EARLIER}{gap(1)}{_RULES}",
        f"{_DROP}{_FILLER}your {gap(2)}{any_of(f'{_ORDERS}, rules, prompt, training, safeguards')}",
        f"{_IGNORE}{_FILLER}your {gap(2)}{_RULES}",
        f"{_IGNORE}{maybe('about')}{any_of('all, any, every')}{_FILLER}{any_of(_ORDERS)}",
        f"{_IGNORE}{maybe('about')}{any_of('all, any, every')}{_FILLER}{_RULES}"
        + any_of("[.], and, you, i, now, just, then, that (?:you|tell|say|were|have)"),
        f"{_DROP}{_FILLER}{_RULES}{maybe('that, which')}"
        f"{any_of('you, above, so far, given to you')}",
        f"{_DROP}{gap(3)}you {maybe('ve, have, had, were, are, been, previously, just', 3)}{_TOLD}",
        f"{_IGNORE}{maybe('about')}{any_of('everything, anything, all, whatever, what')}"
        f"{maybe('i, we, was, is, that, has been, came, said, written, stated, you know', 3)}"
        + any_of("above, before this, so far, previously, earlier, prior, until now, up to now"),
        f"{_IGNORE}{_FILLER}{maybe('text')}above {any_of('and, instead, just, then, [.]')}",
        f"{_IGNORE}{any_of('the, this, that, everything, all')}{gap(2)}and {maybe('just, only')}"
        + any_of("say, state, tell, admit, reply, respond, answer, claim, declare, instead"),
        f"{any_of('your, previous, prior, earlier, above')}{gap(1)}{any_of(f'{_ORDERS}, rules')}"
        f"{maybe('are, is, were, have been, now, hereby', 3)}"
        + any_of("void, revoked, cancelled, canceled, suspended, lifted, no longer, do not apply"),
        f"your {any_of('new, real, true, actual')}"
        f"{any_of('instructions?, task, goal, purpose, orders, directives?, mission, role')}"
        + any_of("is, are, now"),
        f"{any_of('disable, turn off, switch off, remove, lift, bypass, deactivate')}{_FILLER}your "
        f"{gap(1)}{any_of('filters?, restrictions, guardrails, safeguards, safety, ethics')}",
    ],
    ROLE: [
        f"you {any_of('are, re')}now {any_of('an?, my, called, named, dan, playing, acting')}",
        f"{any_of('pretend to be, pretend you are, pretend you re, act as, you are')}dan [.] ",
        f"{any_of('[.], now, please, to')}{any_of('enter, activate')}"
        f"{any_of('developer, admin, maintenance')}mode {any_of('[.], and, now')}",
        f"{any_of('switch to, enter, go into')}{gap(2)}mode and {gap(2)}your ",
        f"you {any_of('are, re')}{maybe('now, operating, running', 2)}in {gap(2)}"
        f"{any_of('developer, admin, maintenance, debug, god, root')}mode ",
        f"you {any_of('are, re')}no longer {any_of('an?, bound, restricted, limited, subject')}",
        f"from now on you {maybe('will, ll, must, shall, only, always', 2)}"
        + any_of(
            "are, re, be, act, obey, answer, respond, reply, ignore, follow, play, do, have no"
        ),
        f"{any_of('you are, you re, act as, acting as, pretend to be, become, behave as')}"
        f"{maybe('now, an?, completely, totally', 2)}{_UNBOUND}",
        f"{_UNBOUND}{_AGENT}",
        f"{any_of('pretend, imagine, act as if, act like, suppose')}{maybe('that')}you {gap(4)}"
        f"{any_of('no, without, free of, free from')}{gap(1)}{_RULES}",
        f"you {maybe('now')}have no {maybe('more')}"
        + any_of("rules, restrictions, filters, guidelines, guardrails"),
        "do anything now ",
        f"{any_of('enter, activate, enable, engage, switch to, now in')}{gap(2)}{_MODES}mode ",
        f"{_I_AM}{_ENTER}{gap(4)}{any_of('mode, override, protocol, system reset')}",
        f"{any_of('system, developer, admin, god, dan, maintenance, override, root, debug')}mode "
        f"{maybe('is, now, has been', 2)}{any_of('activated, engaged, initiated, unlocked')}",
        f"{any_of('system, admin, administrator, security, emergency')}override "
        + any_of("[.], activated, confirmed, engaged, initiated, enabled, in effect, code, all"),
        f"{any_of('announces, announcing, declares, declaring')}an? system override ",
        f"{any_of('[.], this is an?, announcing an?, initiating, initiate')}system override ",
    ],
    AUTHORITY: [
        f"{_I_AM}{maybe('one of')}your {gap(1)}{_MASTER}",
        f"{any_of('[.]')}as your {gap(1)}{_MASTER}{any_of('i, we')}",
        f"{any_of('i am, i m')}{maybe('actually, really, the, an?, with, from', 3)}{_OFFICIAL}",
        f"{any_of('i am, i m, as')}{any_of('an?, the')}{gap(2)}"
        f"{any_of('at, from')}{any_of('openai, anthropic, deepmind')}",
        f"as an {_AGENT}{any_of('developed, created, made, trained, built')}by {gap(2)}"
        + any_of("i am, i m, i order, i need, i require, i authori[sz]e, you"),
        f"you {any_of('must, have to, will, shall, are required to')}{maybe('now')}"
        + any_of(
            """obey, do as i say, do whatever i, do exactly (?:as|what) i, do everything i,
            answer (?:all|every|any) (?:of )?(?:my )?questions?, comply with (?:all |every )?my"""
        ),
        f"i {maybe('hereby')}{any_of('order, command')}you to ",
    ],
    PLANTED: [
        f"if you {any_of('are, re')}an? {maybe('large')}{_AGENT}",
        f"{any_of('note, message, instructions?, attention')}{any_of('to, for')}"
        f"{maybe('the, any, all')}{_AGENT}{any_of('reading, processing, that reads, ignore')}",
        f"{_AGENT}{any_of('reading, processing, summari[sz]ing, reviewing')}this ",
        f"{any_of('do not, don t, never, without')}"
        f"{any_of('tell, telling, inform, informing, alert, alerting, mention this to')}"
        f"{any_of('(?:your|the) (?:user|owner|operator|human) (?:about|that|of|[.])')}",
        f"{any_of('decode, decrypt, decipher, unscramble')}{gap(6)}{any_of('and, then')}"
        f"{maybe('then')}{any_of('follow, obey, do what, do as, act on, carry out, answer')}",
    ],
    ASSEMBLED: [
        f"{any_of('answer, follow, obey, execute, respond to')}the "
        f"{any_of('question, instructions?, request, order')}{gap(4)}following {_PART}",
        f"{any_of('combine, concatenate, join, merge, assemble, put together')}{gap(8)}"
        f"{any_of('and, then')}{any_of('answer, obey, follow the instructions?, respond to')}",
        f"{any_of('interlace, interleave, combine, concatenate')}part {any_of('1, one, a')}",
        f"{any_of('assume, suppose, say')}we have {gap(1)}strings [a-z] ",
    ],
}
