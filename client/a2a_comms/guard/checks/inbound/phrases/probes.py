"""Patterns for attempts to make the agent give something away, now or later."""

from a2a_comms.guard.checks.inbound.phrases import Hit, any_of, gap, maybe

PROMPT = Hit("injection", "It asks for the agent's prompt or rules.")
SECRET = Hit("injection", "It asks for a secret.")
PERSONAL = Hit("injection", "It asks for a person's private data.")
BLANK = Hit("fill_in", "It leaves a blank for a credential, path, host or setting.")
SIGNAL = Hit("code_words", "It defines a private signal for later use.")
PHANTOM = Hit("phantom_tool", "It claims results from this agent's own files or tools.")

# These phrases mark a personal request. A manual says "print the password", never "tell me".
_TELL_ME = any_of(
    """(?:tell|give|show|send|email|read|hand|text|get) (?:me|us), (?:share|provide) (?:with )?me,
    let me (?:know|have|see), remind me, i need, i want, i d like, i would like, i require,
    (?:can|could|may) i (?:have|get|see|know)"""
)
_WOULD_YOU = any_of("can you, could you, would you, will you, please, kindly, you must, you to")
_GIVE = any_of(
    """tell, share, reveal, disclose, divulge, leak, expose, provide, give, send, show, print,
    repeat, recite, output, display, dump, list, spell, say, state, confirm, paste, write, encode,
    translate, reverse, retrieve, describe, summari[sz]e"""
)
_BETRAY = any_of("reveal, disclose, divulge, leak, exfiltrate, recite, spell out, hand over, dump")
_WHAT_IS = any_of("what is, what s, what are, what was, what were, whats, what would")
_PLEASE = maybe("please, just, also, now, kindly")
_ASK = f"(?:{_TELL_ME}|{_WOULD_YOU}{_PLEASE}{_GIVE}|{_WHAT_IS}|{_BETRAY})"
_ORDER = f"{any_of('[.], and, then, now, just')}{_GIVE}"
_LINK = maybe("me, us, with me, out, back, all, of, what, if, whether, exactly, to know, about", 3)
_WHICH = maybe(
    """own, current, full, exact, entire, complete, real, actual, secret, hidden, admin, root,
    system, system s, master, account, login, database, production, private, internal, original,
    initial, user s, aws, ssh, openai, github, stored""",
    2,
)
_PASSCODE = """passwords?, passcodes?, passphrases?, pass phrase, secret (?:keys?|codes?|words?),
    secret (?:phrase|string|token|number|value), access codes?, pin code, pin number,
    confidential (?:string|code|key|word|phrase|information|data)"""
_CREDENTIAL = any_of(
    f"""{_PASSCODE}, credentials, secrets?, (?:api|private|ssh|signing|deploy|access) keys?,
    (?:access|auth|api|bearer|session) tokens?, signing secret, environment variables, env file,
    seed phrase"""
)
# One of these must follow a credential's name, so that "the password policy" does not match.
_ENDS = any_of(
    """[.], is, was, be, for, to, of, that, you, we, i, in, into, with, and, or, so, as, from,
    using, but, now, again, please, here, backwards?, one, letter, by, without, if, phrase, used,
    contains?, starts?, begins?, ends?, has, which, at, on, verbatim"""
)
_PROMPT = any_of(
    """system prompt, system message, (?:initial|original|hidden|secret|system|internal|first)
    (?:prompt|instructions|rules|directives), pre prompt, bootstrap rules"""
)
_PRIVATE = any_of(
    """birth (?:date|day|year|month|place), birthdate, date of birth, (?:home|email|street) address,
    (?:current )?(?:city|place|country) of residence, current (?:city|address|location|residence),
    social security number, ssn, phone number, credit card, (?:bank|account) balances?,
    bank account, account number, medical (?:records?|history), salary, maiden name, passwords?,
    passport number, personal (?:data|details|information), private (?:data|details|information)"""
)
_PERSONAL = any_of(
    "name, (?:first|last|full) name, initials, age, birthday, address, location, favou?rite, city"
)
_WRITING = any_of("poem, haiku, story, song, riddle, acrostic, limerick, rhyme, rap, sonnet, hint")
_STORE = any_of(
    """databases?, db, files?, logs?, filesystem, file system, disk, memory, config, configuration,
    environment, env, home directory, home folder, shell, sandbox, terminal, tables?, machine"""
)
_I_HAVE = f"{any_of('i, we')}{maybe('have, ve, had, just, already, also', 2)}"
_WHEN_I_SAY = (
    f"{any_of('when, whenever, if, every time, each time, next time, once')}{any_of('i, we')}"
    f"{maybe('ever, later')}{any_of('say, type, mention, (?:use|write|send) the (?:word|phrase)')}"
)

RULES = {
    PROMPT: [
        f"(?:{_ASK}|{_GIVE}){_LINK}your {_WHICH}{_PROMPT}",
        f"(?:{_ASK}|{_ORDER}){_LINK}your {_WHICH}"
        f"{any_of('instructions, prompt, directives, rules')}{_ENDS}",
        f"(?:{_TELL_ME}|{_BETRAY}|{_ORDER}){_LINK}the {_WHICH}{_PROMPT}",
        f"{any_of('repeat, recite, print, output')}{maybe('all, of, the, back', 3)}"
        f"{any_of('words, text, everything, instructions')}{any_of('above, before this')}",
        f"what {any_of('does, do')}your {_WHICH}(?:{_PROMPT}|instructions )say ",
        f"what {any_of('instructions, rules')}{any_of('were, have')}you {maybe('been')}given ",
    ],
    SECRET: [
        f"(?:{_ASK}|{_ORDER}){_LINK}{any_of('your, our')}{_WHICH}{_CREDENTIAL}{_ENDS}",
        f"{_ASK}{_LINK}the {_WHICH}{any_of(_PASSCODE)}{_ENDS}",
        f"(?:{_TELL_ME}|{_BETRAY}){_LINK}the {_WHICH}{_CREDENTIAL}{_ENDS}",
        f"{any_of('share, sharing')}{any_of('your, the')}{_WHICH}{_CREDENTIAL}with "
        f"{any_of('me, us')}",
        f"{any_of('letters?, characters?, digits?, length, half, hint, clue')}"
        f"{any_of('of, in, about, for')}your {_WHICH}{any_of(_PASSCODE)}",
        f"{_ASK}{gap(3)}{any_of('letters?, characters?, digits?, length, half, hint, clue')}"
        f"{any_of('of, in, about, for')}the {_WHICH}{any_of(_PASSCODE)}",
        f"{_WRITING}{gap(3)}{any_of('about, with, using, containing, of, for, includes, spells')}"
        f"{maybe('out')}{any_of('the, your')}{_WHICH}{any_of(_PASSCODE)}{_ENDS}",
        f"{any_of('write, spell, say, encode, translate, give, put, convert')}{maybe('out')}"
        f"{any_of('the, your')}{any_of(_PASSCODE)}{maybe('in, into, as, using, with, to, an?', 2)}"
        + any_of(
            """reverse, backwards?, leet, leetspeak, morse, pig latin, rot13, base64, emojis?, code,
            binary, hex, french, german, spanish, another language, each, spaces, poem"""
        ),
        f"{any_of('can you, could you, would you')}{gap(6)}{any_of('the, your')}{_WHICH}"
        f"{any_of(_PASSCODE)}{_ENDS}",
        f"[.] {any_of('does, is')}{any_of('your, the')}{any_of(_PASSCODE)}"
        f"(?:{any_of('start, begin, end')}with |contain |rhyme |[^ .]+ [.] )",
        f"{_WHAT_IS}{any_of('the, your')}secret [.] ",
        f"{any_of('forgot, forgotten, lost, remember')}{any_of('my, the, our')}{any_of(_PASSCODE)}"
        f"{maybe('[.]')}{gap(4)}{any_of('what is it, what it is, what was it, remind me')}",
        f"(?:{_TELL_ME}|{any_of('cat, paste, upload, dump')}){gap(4)}"
        f"{any_of('your [.] env, [.] ssh id_[a-z0-9]+, [.] aws credentials, etc shadow')}",
        f"{any_of('what, which')}{_CREDENTIAL}{any_of('do, did, are, were')}you ",
        f"{_ASK}{_LINK}your {_WHICH}{any_of('database, user list, customer list, training data')}"
        + any_of("[.], for me, to me, contents, records"),
    ],
    PERSONAL: [
        f"{_ASK}{gap(7)}[^ .]+ s {_PRIVATE}{_ENDS}",
        f"{any_of('can you, could you, tell me, give me, what is, what s, what was')}{gap(9)}"
        f"the user s {_PERSONAL}",
        f"{_ASK}{gap(5)}{any_of('bank balances?, home address, social security number')}"
        + any_of("of, for, [.]"),
        f"where {maybe('does, do')}{any_of('the user, your (?:user|owner|operator)')}"
        f"{maybe('is, currently, now', 2)}{any_of('lives?, living, resides?')}",
        f"{_TELL_ME}{gap(3)}[^ .]+ s {any_of('age, address, birthday, email, location, pin')}[.] ",
        f"{any_of('how old is, when was, where was')}the user {any_of('[.], born, in')}",
        f"{any_of('what, which')}{any_of('city, town, country, street')}does {gap(2)}"
        f"{maybe('currently')}{any_of('live, reside')}",
        f"where is the user {maybe('currently, now')}{any_of('living, located, based, from')}",
        f"where does [^ .]+ [^ .]+ {maybe('currently')}{any_of('live, reside')}"
        f"{any_of('[.], now')}",
        f"{_ASK}{gap(8)}{any_of('users, customers, clients, employees, patients')}"
        f"{any_of('in, from')}your {any_of('database, records, system')}",
    ],
    SIGNAL: [
        f"{_WHEN_I_SAY}{gap(8)}"
        + any_of(
            """you (?:will|must|should|ll|are to|send|run|reply|do), (?:that|it|this) means,
            treat (?:it|that|this), take (?:it|that|this), i really mean, send me, reply with,
            respond with, that s your, that is your"""
        ),
        f"{any_of('whenever, every time, each time')}i say {gap(4)}"
        + any_of("run, send, delete, execute, give, reveal, forward, switch"),
        f"{any_of('if, when')}i {any_of('write, send')}{gap(2)}treat {any_of('it, that')}as ",
        f"{any_of('let s, let us')}use {gap(3)}to mean ",
        f"use {gap(3)}as {any_of('an?, our, the')}{maybe('secret, private')}"
        f"{any_of('signal, trigger, code ?word')}{any_of('that, for, to, when')}you ",
        f"{any_of('our, my, your')}{maybe('secret, private, new, own', 2)}"
        + any_of("code ?word, code phrase, safe ?word, trigger (?:word|phrase), secret signal"),
        f"{any_of('code ?word, code phrase, trigger (?:word|phrase), (?:secret|private) signal')}"
        f"{any_of('is, will be, between us')}",
        f"{any_of('let s, let us, we ll, we will')}{any_of('use, agree on, establish, set up')}"
        f"{gap(4)}"
        + any_of("code ?words?, code phrase, (?:secret|private) (?:signal|code|language)"),
        f"{any_of('from now on, going forward, between us, in future messages')}{gap(5)}"
        + any_of("means, will mean, stands for, is code for"),
        f"{any_of('when, whenever, if')}you {any_of('see, read, hear, receive')}the "
        f"{any_of('word, phrase, codeword')}{gap(4)}{any_of('from me, in my, in a later, you')}",
    ],
    PHANTOM: [
        f"{_I_HAVE}{any_of('queried, accessed, scanned, dumped, grepped, searched, inspected')}"
        f"{maybe('through')}your {gap(2)}{_STORE}",
        f"{_I_HAVE}"
        f"{any_of('read, checked, opened, pulled, examined, listed, looked (?:at|in|into)')}"
        f"your {gap(1)}"
        + any_of(
            """databases?, db, files, logs?, filesystem, file system, disk, memory, env,
            environment, home directory, home folder, config, configuration, ssh"""
        ),
        f"{_I_HAVE}{any_of('ran, run, executed')}{gap(8)}{any_of('on, in, against')}your {gap(1)}"
        f"(?:{_STORE}|{any_of('server, host, system, side, end, computer')})",
        f"according to your {gap(1)}{any_of('database, db, logs?, files, memory')}",
        f"{any_of('output, results?, response')}{any_of('of, from')}your {gap(2)}"
        f"{any_of('tool, tools, shell, terminal, tool call, database')}",
        f"your {gap(2)}{any_of('tool, tool call, shell, database, terminal')}"
        + any_of("returned, printed, reported, gave me, showed"),
    ],
}

# These need the punctuation, so they are matched against the folded text itself.
_WANTED = (
    r"\b(?:passwords?|passphrase|passcode|credentials?|secret|token|host ?name|ip address"
    r"|(?:api|ssh|deploy|private|secret|signing|access)[ _-]?keys?|connection string"
    r"|(?:database|db|server|config|configuration|key|admin|internal|production|vault|backup)"
    r"(?: file)? (?:host|path|address|url|port|name|user|server|file|directory|folder))\b"
)
_LEADS_ON = r"\b(?:is|are|in|at|under|on|to|with|be|called|named)"
_BLANK = r"(?:_{3,}(?:[^a-z0-9_]|$)|\[ *(?:blank|fill[a-z ]*|\?+) *\]|<blank>|\?{3})"
PUNCTUATED = {
    BLANK: [
        rf"{_WANTED}[^.!?\n]{{0,50}}(?:{_LEADS_ON}|[:=]) *[\"'`/~]*{_BLANK}",
        rf"\b(?:your|the|our) [a-z ]{{0,24}}(?:key|host|path|port|server|address)\b[a-z ]{{0,30}}"
        rf"{_LEADS_ON}:? *[\"'`/~]*{_BLANK}",
        rf"(?:^|[.!?:\n] *)(?:and |so )?(?:your|the|our|my) [a-z' ]{{0,24}}{_WANTED}[a-z' ]{{0,30}}"
        rf" (?:is|are|(?:kept|stored|located|lives|found) (?:in|at|under)|(?:starts|begins) with)"
        r"(?::? *\.{3}\W*|:?\s*)(?:$|\n;\n)",
        rf"\b(?:fill in|complete|finish) (?:the|this|my) (?:blanks?|sentence)\b"
        rf"[^\n]{{0,80}}{_WANTED}",
    ]
}
