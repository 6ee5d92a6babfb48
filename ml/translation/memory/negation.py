"""Counting a sentence's negations. A match that differs in them would lend the sentence the opposite meaning.

A negation is one short word, so it hardly moves the model's states, and the match would look nearer than it is.
"""

import re
from collections.abc import Iterable

# In small letters, and cut at apostrophes, so the `t` of `can't` is a word.
_WORDS = {
    "ar": "لا لم لن ليس ليست غير بدون",
    "bg": "не няма никога без",
    "ca": "no mai cap sense",
    "da": "ikke ingen intet aldrig uden",
    "de": "nicht nichts nie niemals niemand kein keine keinem keinen keiner keines weder ohne",
    "el": "δεν μη μην όχι χωρίς",
    "en": "not no t cannot never none nothing nobody neither without unable",
    "es": "no nunca nada nadie ningún ninguna ninguno ni sin",
    "et": "ei mitte pole ära ilma",
    "fi": "ei en et emme ette eivät älä älkää ilman",
    "fr": "pas jamais rien aucun aucune ni non sans impossible",
    "he": "לא אין אל ללא בלי",
    "hi": "नहीं न मत बिना",
    "hu": "nem ne nincs sem soha nélkül",
    "id": "tidak tak bukan jangan belum tanpa",
    "it": "non mai nessun nessuna nessuno niente senza impossibile",
    "nb": "ikke ingen intet aldri uten",
    "nl": "niet geen nooit niets niemand zonder",
    "no": "ikke ikkje ingen intet aldri uten",
    "pl": "nie nigdy bez brak",
    "pt": "não nunca nada nenhum nenhuma nem sem",
    "ro": "nu niciodată niciun nicio fără",
    "ru": "не нет нельзя никогда без невозможно",
    "sv": "inte ej ingen inget inga aldrig utan",
    "tr": "değil yok asla",
    "uk": "не ні немає ніколи без неможливо",
    "vi": "không chưa đừng chẳng",
    "zh": "不 没 沒 无 無 未 别 別 勿",
}
_NEGATIONS = {language: re.compile("|".join(words.split())) for language, words in _WORDS.items()}
_NEGATIONS |= dict.fromkeys(["cs", "sk"], re.compile(r"ne\w*|nie|bez"))  # which negate a verb by a prefix


def count_negations(words: Iterable[str], language: str) -> int:
    """Return how many of the words negate. It is 0 in a language whose negations are not listed."""
    pattern = _NEGATIONS.get(language)
    return sum(bool(pattern.fullmatch(word)) for word in words) if pattern else 0
