"""Closed classes of words, for the places where capitals and punctuation do not tell enough.

A language that is not listed is cut by its punctuation and its capitals alone.
"""

import re

CAPITALIZES_NOUNS = frozenset(["de", "gsw", "lb"])
# Languages that write an ordinal number with a full stop: `5.` for `5th`.
ORDINAL_WITH_DOT = frozenset("bs cs da de et fi fo gsw hr hu is lb lv nb nn pl sk sl sr tr".split())

GERMAN_MONTH = (
    r"(?i:(?:Jan|Febr?)(?:uar)?|März|Apr(?:il)?|Mai|Ju[nl]i|Aug(?:ust)?|Okt(?:ober)?|(?:Sept?|Nov|Dez)(?:ember)?)\b"
)

# Articles, conjunctions and prepositions, with which no sentence ends.
_LEADING = {
    "de": """aber als am beim bzw das dass dem den der des die ein eine einem einen einer eines für gegen im ihr ihre
        ihrem ihren ihrer in ins mein meine meinem meinen meiner oder ohne sein seine seinem seinen seiner sondern und
        unser unsere unserem unseren vom von weil wenn während zum zur zwischen""",
    "en": """a an and as at be because between but by for from his if in into is its my of on or our than that the
        their to when which with your""",
    "es": "a al con de del el en la las los o para pero por que sin su sus un una y",
    "fr": "à au aux avec dans de des du en et la le les mais ou par pour que qui sur un une",
    "it": "a al che con da del della di e il in la le ma o per su un una",
    "nl": "dat de die een en het in maar met of te van voor",
    "pt": "a ao com da das de do dos e em mas na no o os ou para por que um uma",
}
# Other words that have a capital only at the start of a sentence.
_OPENING = {
    "de": """alle also an anschließend auch auf aus außerdem bei bitte da dabei daher damit danach dann deshalb dies
        diese dieser dieses doch dort drei du er es falls hier heute ich jede jeder jetzt kein keine leider man mehrere
        mit nach nicht noch nun nur seit sie so später um unter viele vier vor warum was wer wie wir wo zu zwei""",
    "en": "he here how it please she then there these they this we what why you",
}
# Abbreviations that seldom end a sentence, beyond those that the sentence splitter knows.
_ABBREVIATIONS = {
    "de": """abs abt allg anm art bspw bzgl dipl dt einschl engl entspr exkl fa fr geb gem ggfs hr hrsg inkl ing insb
        lt max min mind mwst pkt rd sog std stk tab tel zzgl""",
    "en": "approx appt avg ca ch dept eq est excl ext incl max min misc pp qty ref resp sect tel vol",
    "es": "aprox av avda dra núm pág sr sra srta ud uds",
    "fr": "av bd env m mlle mm mme réf tél",
    "it": "avv dott ing pag sig tel",
    "nl": "bijv blz dhr excl incl mevr tel",
    "pt": "aprox av dra pág sr sra",
}
# Parts of the words that a translation may rightly write with digits.
_NUMERALS = {
    "de": """null eins erst zwe drei dritt vier fünf sech sieb acht neun zehn elf zwölf zwanzig hundert tausend milli
        halb dutzend mittag mitternacht jan feb mär apr mai jun jul aug sep okt nov dez""",
    "en": """zero one first two second twice thr[ei] third thirt four fort fi[fv] six seven eight nin ten eleven twel
        twent hundred thousand illion half quarter dozen noon midnight
        jan feb mar apr may jun jul aug sep oct nov dec""",
}
# How words begin whose first letter has an accent. A vocabulary may lack those capitals, as T5's does. `.` ends a word.
_ACCENTED_BEGINNINGS = {
    "de": """ägypt ähn ähre älter ältes ämt änd äng äpf äqu ära ärg ärm ärz äst äth äu äxt
        öde öfen öff öft öko öl ört öse öster östl""",
    "fr": "à. âge âgé âme âne ça. être",
    "ro": "şans şap şas şco şef şedin şi. şti şte ţar ţăr ţin",
}
_NUMERAL_PATTERNS = {
    language: re.compile("|".join(stems.split()), re.IGNORECASE) for language, stems in _NUMERALS.items()
}
_ABBREVIATED_WORDS = {language: frozenset(words.split()) for language, words in _ABBREVIATIONS.items()}
_LEADING_WORDS = {language: frozenset(words.split()) for language, words in _LEADING.items()}
_OPENING_WORDS = {language: frozenset(words.split()) for language, words in _OPENING.items()}


def is_function_word(word: str, language: str, opening: bool = False) -> bool:
    """Return whether a word is an article, a conjunction or a preposition, with which no sentence ends.

    With `opening`, the pronouns and adverbs count too that have a capital only at the start of a sentence.
    """
    word = word.lower()
    return word in _LEADING_WORDS.get(language, ()) or (opening and word in _OPENING_WORDS.get(language, ()))


def is_abbreviation(word: str, language: str) -> bool:
    """Return whether a word, without its full stop, is an abbreviation that seldom ends a sentence."""
    return word.lower() in _ABBREVIATED_WORDS.get(language, ())


def accented_initial(rest: str, language: str) -> str:
    """Return the accented letter that a word must begin with if `rest` follows, or "" if none is known."""
    beginnings = _ACCENTED_BEGINNINGS.get(language, "").split()
    fitting = (beginning for beginning in beginnings if f"{rest}.".startswith(beginning[1:]))
    return max(fitting, key=len, default="")[:1]


def may_spell_number(text: str, language: str) -> bool:
    """Return whether a text may have a number or a month in words. In an unlisted language, any text may."""
    return language not in _NUMERAL_PATTERNS or bool(_NUMERAL_PATTERNS[language].search(text))
