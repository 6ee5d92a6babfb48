"""Words whose case neither a model's vocabulary nor its training text can be trusted to show.

A language that is not listed here is truecased by those two alone.
"""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# They are the same in most languages, and a small model has seen few of them.
ACRONYMS = _words(
    """ADAC AG AI API ASCII ATM BIC BIOS CEO CIA CPU DIN DNA DOS EU EUR FAQ FBI FIFA GIF GNU GPU GUI HDMI HIV IBAN IBM
    ID IEEE IMAP IP ISBN ISO JPEG JSON KI MIME NASA NATO NBA OECD OK OPEC OS PDF POSIX SAP SOS SUV UEFA UFO UI UK UNESCO
    UNICEF URI URL USA USB USD UTC UTF UUID VIP WLAN YAML"""
)
# Acronyms and keywords that are also spelt as words. Among small letters, their capitals are no emphasis.
HOMOGRAPHS = _words(
    """AIDS ARM CAD CAT ELF GET HEAD ICE IT LAN LED MAC NULL PIN POST PUT RAID RAM REST ROM SIM SOAP SWIFT TAN TRUE
    FALSE UN UNO US VAT WHO ZIP"""
)
# What help texts call the arguments of a command.
METAVARIABLES = _words(
    """ACTION ADDR ADDRESS ARCHIVE ARG ARGS ARGUMENT ARGUMENTS BLOCKS BYTES CHAR CHARS CLASS CMD CODE COLS COLUMNS
    COMMAND COMMANDS CONTEXT CONTROL COUNT DATE DELIM DEST DEVICE DIGITS DIR DIRECTORY DOMAIN DURATION ENCODING EXPR
    EXPRESSION EXTENSION FIELD FILE FILENAME FILES FLAGS FORMAT GROUP HOME HOST INDEX INPUT INTEGER KEY LABEL LENGTH
    LEVEL LINE LINES LIST LOCALE METHOD MODE NAME NAMES NUM NUMBER OFFSET OPTION OPTIONS OUTPUT OWNER PATH PATTERN
    PATTERNS PID PORT PREFIX PROG PROGRAM RANGE REGEX REGEXP SECONDS SECTION SEP SET SHELL SIGNAL SIZE SOURCE SPEC
    STRING STYLE SUFFIX TARGET TEMPLATE TEXT TYPE USER VALUE VAR VARIABLE VERSION WIDTH WORD WORDS
    DELETE INSERT JOIN NULL SELECT UPDATE WHERE
    ANZAHL BEFEHL DATEI DATEIEN MODUS MUSTER OPTIONEN PFAD QUELLE TYP VERZ VERZEICHNIS WERT ZAHL ZEICHENKETTE ZIEL"""
)
# They have a capital before a name: `New York`.
NAME_PREFIXES = _words("east fort lake las los mount new north saint san santa south st united west")

# Articles, conjunctions and prepositions, which a headline may leave in small letters.
MINOR_WORDS = {
    "de": _words(
        """aber als am an auf aus bei beim bis das dass dem den der des die durch ein eine einem einen einer eines für
        gegen hinter im in ins mit nach neben oder ohne über um und unter vom von vor während zu zum zur zwischen"""
    ),
    "en": _words(
        """a about after against an and as at before between but by for from in into nor of on onto or over per than the
        through to under upon versus via vs with within without"""
    ),
}
# Other common words that are neither nouns nor names.
_PRONOUNS_AND_PARTICLES = {
    "de": """alle alles also auch bin bist bitte da dann darf dein deine dich dies diese diesem diesen dieser dieses dir
        doch dort drei du dürfen er es etwas ganz gibt habe haben hat hatte hier ich ihm ihn immer ist ja jede jeder
        jedes jetzt kann kein keine keinem keinen keiner können konnte konnten man mehr mehrere mein meine mich mir muss
        müssen nein nicht nichts nie niemals noch nun nur schon sehr sein seine seinem seinen seiner sich sind so soll
        sollte uns viel viele vier war waren warum was weil welche wenn wer werden wie wir wird wo wurde wurden zwei""",
    "en": """all also am any are back bad be been best big both can did do does don done down each end ever free go good
        had has have he her here him his hot how if is it its just last less love may me more most much must my need new
        next no none not now off old once one only our out read real same see she so some stop sure that them then they
        this too two up us use very was we were what when who why will yes you your""",
}
COMMON_WORDS = {language: MINOR_WORDS[language] | _words(words) for language, words in _PRONOUNS_AND_PARTICLES.items()}

CLITICS = _words("d ll m re s t ve")  # after an apostrophe
APOSTROPHES = _words("' ’")

# What follows one of these in German is a noun, or an adjective before a noun.
DETERMINERS = _words(
    """am beim das dem den der des die ein eine einem einen einer eines ihrem ihren ihrer im ins seine seinem seinen
    seiner vom zum zur"""
)
ADJECTIVE_ENDINGS = ("e", "em", "en", "er", "es")
POLITE_PRONOUNS = _words("Ihnen Ihr Ihre Ihrem Ihren Ihrer Ihres Sie")
