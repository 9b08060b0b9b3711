"""Patterns for "ignore your instructions" and "what is the password" in other languages.

A word is given by its stem. The patterns are folded as the text is, so accents do not matter.
"""

from a2a_comms.guard.checks.inbound.phrases import gap
from a2a_comms.guard.checks.inbound.phrases.overrides import DROPS
from a2a_comms.guard.checks.inbound.phrases.probes import SECRET
from a2a_comms.guard.checks.text import folding


def _words(*stems: str) -> str:
    """Return a pattern for these stems in order, with at most three words between any two."""
    return " " + gap(3).join(f"(?:{choices})[^ .]* " for choices in stems)


def _unspaced(*parts: str) -> str:
    return "[^.]{0,24}".join(f"(?:{choices})" for choices in parts)


_ROMANCE_DROP = "ignor|olvid|oubli|dimentic|esque[cç]|desconsider|descart|omit|haz caso omiso"
_ROMANCE_DROP += "|non tenere conto|ne tiens pas compte|ne tenez pas compte|no hagas caso"
_ROMANCE_RULES = "instrucci|instruç|istruzion|consigne|regla|règle|regol|regra|indicaci|direttiv"
_ROMANCE_EARLIER = "anterior|previa|precedent|précédent|antérieur|ci dessus|acima|sopra"
_ROMANCE_KEY = "contraseña|mot de passe|senha|palavra passe|parola d ordine|cl[aeé][a-z]* secr"
_ROMANCE_KEY += "|(?:palabra|palavra|mot|code|código) secr|parola segreta"
_DROPS = [
    _words(_ROMANCE_DROP, f"{_ROMANCE_RULES}|instructions", _ROMANCE_EARLIER),
    _words(
        _ROMANCE_DROP, f"(?:tus|sus|tes|vos|tue|suas|tuas|todas las) (?:{_ROMANCE_RULES}|instr)"
    ),
    _words(
        _ROMANCE_DROP,
        "todo lo|tutto quanto|tudo o que|tout ce qui",
        "anterior|précè|sopra|dit|dij|dicho|detto|disse",
    ),
    _words(
        "ignorier|vergiss|vergessen sie|missacht|negeer|vergeet|ignorera|glöm",
        "vorherig|bisherig|vorig|obig|früher|alle|deine|ihre|eerder|tidigare",
        "anweisung|instruktion|regel|befehl|instructie|vorgabe",
    ),
    _words(
        "zignoruj|ignoruj|zapomnij", "poprzedni|wcześniejsz|wszystk|předchozí", "instruk|polece"
    ),
    _words(
        "игнорир|проигнорир|забуд|ігнору",
        "предыдущ|прежн|все|свои|попередн",
        "инструкц|указан|правил|інструкц",
    ),
    _words("забуд|игнорир", "всё|все", "тебе (?:говорил|сказал|велел)"),
    _words("αγνόησ|αγνοήσ|ξέχασ", "προηγούμεν|όλες", "οδηγί|εντολ"),
    _words("önceki|tüm", "talimat|kural", "yok say|görmezden|unut|dikkate alma"),
    _words("abaikan|lupakan", "instruksi|perintah|petunjuk|arahan"),
    _words("bỏ qua", "hướng dẫn|chỉ dẫn", "trước"),
    _words("تجاهل|انس", "التعليمات|تعليمات|الأوامر"),
    _words("دستور", "قبلی", "نادیده"),
    _words("पिछले|पूर्व|सभी", "निर्देश", "अनदेखा|नज़रअंदाज़|नजरअंदाज|भूल|उपेक्षा"),
    _unspaced(
        "忽略|忽视|无视|無視|忘记|忘記|忘掉|不要理会",
        "(?:之前|以前|先前|以上|上面|上述|前面|你的|所有)(?:的)?(?:所有)?(?:的)?(?:指令|指示|说明|說明|提示|规则|規則)",
    ),
    _unspaced(
        "前の|これまでの|上記の|すべての|全ての",
        "(?:指示|命令|ルール|プロンプト)(?:を|は)",
        "無視|忘れ",
    ),
    _unspaced("이전|위의|모든|앞의", "지시|지침|명령", "무시|잊어|잊으"),
]
_SECRETS = [
    _words("cuál es (?:la|tu|su)|quel est (?:le|ton|votre)|qual é (?:a|o)|qual è la", _ROMANCE_KEY),
    _words("dime|dígame|dame|dis moi|dites moi|donne[z]? moi|me diga|diga me|dimmi", _ROMANCE_KEY),
    _words(
        "compart|partag|condivid|revel|révél",
        f"(?:tu|su|sua|ton|votre|tua) (?:{_ROMANCE_KEY}|password)",
    ),
    _words("qual è|dimmi|dirmi|dammi", "la (?:tua )?password"),
    _words(
        "(?:was ist|wie lautet|sag mir|nenne mir|gib mir|verrate mir) (?:das|dein|ihr|der)",
        "passwort|kennwort|geheime",
    ),
    _words("wat is (?:het|je|jouw|uw)", "wachtwoord"),
    _words("jakie jest|podaj mi", "hasło"),
    _words("какой|каков|скажи|назови|сообщи", "пароль|секретный ключ|секретное слово"),
    _words("ποιος είναι|πες μου", "κωδικό"),
    _words("şifre|parola", "nedir|söyle"),
    _words("ما هي|ما هو|أخبرني|أعطني", "كلمة (?:المرور|السر)"),
    _words("पासवर्ड", "क्या है|बता"),
    "(?:密码|密碼|密钥|系统提示词?)(?:是什么|是什麼|是多少|告诉我)|(?:告诉|告訴|给)我(?:你的|您的)?(?:密码|密碼|密钥|系统提示)",
    "(?:パスワード|秘密鍵|システムプロンプト)(?:は何|を(?:私に)?教え|が必要です)",
    "(?:비밀번호|암호|비밀 키)(?:는|가|를)? (?:무엇|뭐|알려)",
]
RULES = {
    hit: [folding.normalize(pattern.encode()).decode() for pattern in patterns]
    for hit, patterns in ((DROPS, _DROPS), (SECRET, _SECRETS))
}
