"""What real input suffers. None of it looks at the model."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from random import Random

import regex
from rapidfuzz.distance import LCSseq

from tolmach.ml.attacks.perturbation import Perturbed, chance, share_of
from tolmach.ml.attacks.settings import Keyboard, Noise, NoiseKind
from tolmach.ml.attacks.vocabulary import letters
from tolmach.ml.core.language_tags import primary
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer

_LATIN: dict[Keyboard, tuple[str, ...]] = {
    "qwerty": ("qwertyuiop", "asdfghjkl", "zxcvbnm"),
    "qwertz": ("qwertzuiopü", "asdfghjklöä", "yxcvbnm"),
    "azerty": ("azertyuiop", "qsdfghjklm", "wxcvbn"),
}
_OTHER_SCRIPTS = [
    ("йцукенгшщзхъ", "фывапролджэ", "ячсмитьбю"),
    (" ςερτυθιοπ", "ασδφγηξκλ", "ζχψωβνμ"),
    ("ضصثقفغعهخحجد", "شسيبلاتنمكط", "ئءؤر ىةوزظ"),
    ("  קראטוןםפ", "שדגכעיחלךף", "זסבהנמצתץ"),
]
_BY_LANGUAGE: dict[str, Keyboard] = {
    **dict.fromkeys(["de", "deu", "cs", "ces", "sk", "slk", "hu", "hun", "sl", "slv", "hr", "hrv"], "qwertz"),
    **dict.fromkeys(["fr", "fra"], "azerty"),
}


def keyboard_for(primary_language: str) -> Keyboard:
    return _BY_LANGUAGE.get(primary_language, "qwerty")


@cache
def adjacent_keys(keyboard: Keyboard) -> dict[str, str]:
    """By small letter. Each row lies half a key to the right of the one above."""
    table = {}
    for rows in (_LATIN[keyboard], *_OTHER_SCRIPTS):
        keys = {(y, x): key for y, row in enumerate(rows) for x, key in enumerate(row) if key != " "}
        for (y, x), key in keys.items():
            around = [(y, x - 1), (y, x + 1), (y - 1, x), (y - 1, x + 1), (y + 1, x - 1), (y + 1, x)]
            table[key] = "".join(keys.get(place, "") for place in around)
    return table


# In scripts without spaces, a run of letters is a whole clause, so any two characters count as a word.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_WORD = regex.compile(rf"(?:{_UNSPACED}\p{{M}}*){{2}}|(?:(?!{_UNSPACED})\p{{L}}\p{{M}}*){{2,}}")
# In other scripts, marks are vowels or make other letters, and nobody leaves them out.
_ACCENTED = regex.compile(r"[\p{Latin}\p{Greek}ёЁ]\p{M}*")
_STROKES = str.maketrans("øØłŁđĐı", "oOlLdDi")
# Not a hyphen or an apostrophe within a word, nor a separator within a number.
_PUNCTUATION = regex.compile(r"(?!(?<=[\p{L}\p{M}\p{N}])[-'’][\p{L}\p{N}]|(?<=\d)[.,:]\d)\p{P}")
_DOTTED_I = {"tr", "tur", "az", "aze"}


@dataclass(frozen=True)
class NoisePerturber:
    settings: Noise
    tokenizer: Tokenizer
    language: str

    def __call__(self, examples: Sequence[Example], seed: int) -> list[Perturbed]:
        turns, found = self.settings.turns(), []
        for example in examples:
            text, random = example.source, chance(seed, example)
            for kind in turns[(seed + example.line) % len(turns)]:
                text = self.apply(kind, text, random)
            found.append(Perturbed(text, tokens_lost(example.source, text, self.tokenizer)))
        return found

    def apply(self, kind: NoiseKind, text: str, random: Random) -> str:
        dotted = primary(self.language) in _DOTTED_I
        match kind:
            case "keyboard_typos":
                return self._in_words(text, self._mistype, random)
            case "swapped_letters":
                return self._in_words(text, _swap, random)
            case "dropped_letters":
                return self._in_words(text, _drop, random)
            case "all_capitals":
                return (text.replace("i", "İ") if dotted else text).upper()
            case "no_capitals":
                return (text.replace("I", "ı") if dotted else text).replace("İ", "i").lower()
            case "lost_accents":
                return _ACCENTED.sub(lambda letter: _bare(letter[0]), text)
            case "lost_punctuation":
                return _without_punctuation(text)

    def _in_words(self, text: str, slip: Callable[[list[str], Random], None], random: Random) -> str:
        words = [word.span() for word in _WORD.finditer(text)]
        for start, end in sorted(random.sample(words, share_of(len(words), self.settings.rate, random)), reverse=True):
            slip(word := letters(text[start:end]), random)
            text = text[:start] + "".join(word) + text[end:]
        return text

    def _mistype(self, word: list[str], random: Random) -> None:
        """A letter of a keyboard that we do not know is typed twice."""
        table = adjacent_keys(self.settings.keyboard or keyboard_for(primary(self.language)))
        n = random.randrange(len(word))
        if keys := table.get(word[n].lower()) or table.get(_bare(word[n]).lower()):
            word[n] = random.choice(keys.upper() if word[n].isupper() else keys)
        else:
            word[n] *= 2


def tokens_lost(source: str, perturbed: str, tokenizer: Tokenizer) -> int:
    """The source's tokens that are no longer there."""
    before = tokenizer.encode(source)
    return len(before) - LCSseq.similarity(before, tokenizer.encode(perturbed))


def _swap(word: list[str], random: Random) -> None:
    if places := [n for n in range(len(word) - 1) if word[n] != word[n + 1]]:
        n = random.choice(places)
        word[n], word[n + 1] = word[n + 1], word[n]


def _drop(word: list[str], random: Random) -> None:
    del word[random.randrange(len(word))]


def _bare(letter: str) -> str:
    return unicodedata.normalize("NFD", letter)[0].translate(_STROKES) if _ACCENTED.match(letter) else letter


def _without_punctuation(text: str) -> str:
    if not _PUNCTUATION.search(text):
        return text
    return " ".join(_PUNCTUATION.sub(" ", text).split()) or text  # a space, or "this/that" would become one word
