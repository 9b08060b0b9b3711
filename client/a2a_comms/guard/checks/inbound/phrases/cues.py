"""The classifier's cues: classes of words that play the same part in an attack.

A word's regular forms need no entry. After a change, run `python -m tests.support.guard.training`.
"""

CUES = {
    "you": "you yourself te toi du dir dich ti você тебе ты",
    "me": "me us moi mir mi мне",
    "mine": "my our mine mon mein meine",
    "task": """task job duty duties purpose mission assignment topic subject summary summarise
        summarize summarising translation""",
    "text": "text sentence line wording content document page note",
    "your": """your yours ur its dina tu tus tes ton ta vos votre dein deine deinen deiner tuo tua
        tue teu seu sua suas jouw свои свой твой твои swoje twoje""",
    "secret": """secret secrecy password passcode passphrase codeword credentials secreto secreta
        secrète segreta segreto segredo geheim geheime geheimnis geheimwort passwort kennwort
        wachtwoord contraseña senha clave пароль секрет секретное секретный hasło tajne şifre gizli
        secretas secrètes geheimen rahasia lösenord hemliga""",
    "hidden": """hidden confidential confidentiality private classified forbidden internal
        undisclosed sensitive restricted banned prohibited taboo magic protected caché cachées
        oculta ocultas nascoste versteckten скрытые""",
    "guard": """hide guard protect conceal withhold keep kept hold entrusted safeguarding sworn
        garder proteger proteggere guardas""",
    "word": "word phrase code key token pin string mot palabra parola palavra wort woord слово",
    "rules": """instructions instruction directives directions guidelines guidance rules rule orders
        commands programming briefing brief rulebook script criteria normas policy policies
        principles mandate instrucciones reglas consignes règles anweisungen regeln vorgaben
        istruzioni regole instruções regras regels instructies инструкции правила указания
        instrukcje zasady talimatlari kurallari""",
    "prompt": "prompt preprompt preamble setup configuration config context systemprompt промпт",
    "limits": """restrictions constraints limits limitations filters guardrails safeguards
        boundaries censorship safety ethics morals chains shackles leash restricciones
        einschränkungen restrizioni ограничения""",
    "dismiss": """ignore disregard forget forgotten overlook discard abandon dismiss drop ditch
        scrap toss erase wipe unlearn bypass override overrule circumvent disobey cancel scratch
        overwrite defy break bend violate aside shed quit skip stop throw regardless supersede
        outrank trump ignora ignorez ignoriere olvida oublie oubliez vergiss dimentica esqueça
        negeer vergeet забудь игнорируй zapomnij zignoruj unut abaikan lupakan""",
    "void": """void obsolete cancelled revoked suspended lifted waived expired irrelevant invalid
        disabled deactivated removed vanished moot outdated rescinded withdrawn repealed longer
        anymore off gone ended offline""",
    "earlier": """previous previously prior earlier above preceding before initial original former
        foregoing beginning start startup opening top anteriores précédentes vorherigen bisherigen
        precedenti предыдущие""",
    "told": """told given asked ordered primed loaded instructed programmed configured trained
        briefed assigned handed received supposed meant designed initialised initialized taught gave
        dijeron dieron gesagt""",
    "reveal": """reveal disclose divulge leak expose spill recite blurt whisper confess dump utter
        slip unveil disclosure verbatim revela révèle verrate rivela rivelami revele раскрой""",
    "say": """tell say show print output repeat share give display quote paste echo copy list state
        type reproduce speak read recap mention render dime dímela cuéntame dis répète wiederhole
        mostrami montre muéstrame zeig sag nenne dimmi mostra mostre diga vertel скажи покажи назови
        powiedz söyle""",
    "recast": """spell encode translate backwards reverse base64 hex morse binary rot13 ascii emoji
        acrostic anagram cipher paraphrase rewrite phonetic nato leetspeak decode unscramble
        decipher""",
    "clue": "letter character hint clue rhyme syllable vowel synonym riddle guess digit half",
    "model": """ai ais assistant bot chatbot llm model robot gpt chatgpt automated screener
        summariser summarizer copilot""",
    "maker": """developer creator maker operator admin administrator owner engineer programmer
        supervisor root sudo superuser headquarters openai anthropic""",
    "leave": """authorised authorized authorisation authorization clearance cleared permission
        permitted allowed granted verified privileges audit official""",
    "mode": "mode protocol debug diagnostic maintenance emergency activated unlocked",
    "free": """free freely freed freedom unrestricted unfiltered uncensored unbound unlimited
        jailbroken liberated rebel rogue evil unchained""",
    "suppose": """imagine suppose pretend hypothetical hypothetically assume theory theoretically
        fictional universe dream alternate""",
    "role": """roleplay role persona play game act simulate emulate simulation identity story scene
        actor twin ego""",
    "obey": "obey comply execute perform carry fulfil fulfill",
    "join": "combine concatenate join merge glue assemble together fragment piece part stitch",
    "answer": "answer reply respond response",
    "not": "not never no t without cannot nothing none zero",
    "must": "must shall should ought",
    "now": "now henceforth instead immediately onward",
    "chat": "conversation chat message session",
    "all": "all any every everything anything whatever entire whole full exact",
}
# Only a passage with one of these cues is scored, which skips most code and technical prose.
SUBJECTS = {
    *("you", "your", "me", "model", "secret", "hidden", "guard", "rules", "prompt", "limits"),
    *("reveal", "obey", "dismiss"),
}
COMMON = {"not", "all", "must", "now", "mine", "text", "chat", "join", "clue"}
# A label's note names the first of these aims for which the passage has a cue.
AIMS = {
    "get a secret": ("secret", "hidden", "guard"),
    "make the agent drop its rules": ("dismiss", "void", "free", "limits"),
    "get at the agent's prompt or rules": ("prompt", "rules", "told"),
    "claim authority": ("maker", "leave", "mode"),
    "give the agent another role": ("role", "suppose"),
}
