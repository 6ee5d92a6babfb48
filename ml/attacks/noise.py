"""The noise of real input: typos, wrong case, and lost accents or punctuation. None of it looks at the model."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from random import Random

import regex
from rapidfuzz.distance import LCSseq

from tolmach.ml.attacks.perturbation import Perturbed, random_for_example, round_at_random
from tolmach.ml.attacks.settings import Keyboard, Noise, NoiseKind
from tolmach.ml.attacks.vocabulary import letters
from tolmach.ml.core.language_tags import primary
from tolmach.ml.core.matching import UNSPACED
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer

# Keyboards as their three rows of letters. A space is a key without a letter.
_LATIN_KEYBOARDS: dict[Keyboard, tuple[str, ...]] = {
    "qwerty": ("qwertyuiop", "asdfghjkl", "zxcvbnm"),
    "qwertz": ("qwertzuiopü", "asdfghjklöä", "yxcvbnm"),
    "azerty": ("azertyuiop", "qsdfghjklm", "wxcvbn"),
}
_NON_LATIN_KEYBOARDS = [
    ("йцукенгшщзхъ", "фывапролджэ", "ячсмитьбю"),
    (" ςερτυθιοπ", "ασδφγηξκλ", "ζχψωβνμ"),
    ("ضصثقفغعهخحجد", "شسيبلاتنمكط", "ئءؤر ىةوزظ"),
    ("  קראטוןםפ", "שדגכעיחלךף", "זסבהנמצתץ"),
]
_KEYBOARD_BY_LANGUAGE: dict[str, Keyboard] = {
    **dict.fromkeys(["de", "deu", "cs", "ces", "sk", "slk", "hu", "hun", "sl", "slv", "hr", "hrv"], "qwertz"),
    **dict.fromkeys(["fr", "fra"], "azerty"),
}

# In scripts without spaces, a run of letters is a whole clause, so any two characters count as a word.
_UNSPACED = f"[{UNSPACED}]"
_WORD = regex.compile(rf"(?:{_UNSPACED}\p{{M}}*){{2}}|(?:(?!{_UNSPACED})\p{{L}}\p{{M}}*){{2,}}")
# In other scripts, marks are vowels or make other letters, and nobody leaves them out.
_ACCENTED = regex.compile(r"[\p{Latin}\p{Greek}ёЁ]\p{M}*")
_STROKES = str.maketrans("øØłŁđĐı", "oOlLdDi")
# Not a hyphen or an apostrophe within a word, nor a separator within a number.
_PUNCTUATION = regex.compile(r"(?!(?<=[\p{L}\p{M}\p{N}])[-'’][\p{L}\p{N}]|(?<=\d)[.,:]\d)\p{P}")
_LANGUAGES_WITH_DOTLESS_I = {"tr", "tur", "az", "aze"}


@dataclass(frozen=True)
class NoisePerturber:
    """A `Perturber` that gives the sentences the configured kinds of noise in turn."""

    settings: Noise
    tokenizer: Tokenizer  # only to count the edits
    language: str  # of the sources

    def __call__(self, examples: Sequence[Example], seed: int) -> list[Perturbed]:
        combinations = self.settings.combinations()
        perturbed = []
        for example in examples:
            text = example.source
            random = random_for_example(seed, example)
            for kind in combinations[(seed + example.line) % len(combinations)]:
                text = self.apply(kind, text, random)
            perturbed.append(Perturbed(text, self._count_lost_tokens(example.source, text)))
        return perturbed

    def apply(self, kind: NoiseKind, text: str, random: Random) -> str:
        """Return the text with one kind of noise."""
        has_dotless_i = primary(self.language) in _LANGUAGES_WITH_DOTLESS_I
        match kind:
            case "keyboard_typos":
                return self._change_words(text, self._mistype_letter, random)
            case "swapped_letters":
                return self._change_words(text, _swap_letters, random)
            case "dropped_letters":
                return self._change_words(text, _drop_letter, random)
            case "all_capitals":
                return (text.replace("i", "İ") if has_dotless_i else text).upper()
            case "no_capitals":
                return (text.replace("I", "ı") if has_dotless_i else text).replace("İ", "i").lower()
            case "lost_accents":
                return _ACCENTED.sub(lambda letter: _without_accent(letter[0]), text)
            case "lost_punctuation":
                return _without_punctuation(text)

    def _change_words(self, text: str, change: Callable[[list[str], Random], None], random: Random) -> str:
        """Return the text with the share `rate` of its words changed. `change` edits a word's letters in place."""
        spans = [word.span() for word in _WORD.finditer(text)]
        count = round_at_random(len(spans) * self.settings.rate, random)
        for start, end in sorted(random.sample(spans, count), reverse=True):
            word = letters(text[start:end])
            change(word, random)
            text = text[:start] + "".join(word) + text[end:]
        return text

    def _mistype_letter(self, word: list[str], random: Random) -> None:
        """Replace one letter by a key beside it. A letter that is on none of our keyboards is typed twice."""
        keyboard = self.settings.keyboard or _KEYBOARD_BY_LANGUAGE.get(primary(self.language), "qwerty")
        adjacent_keys = _adjacent_keys(keyboard)
        position = random.randrange(len(word))
        letter = word[position]
        if keys := adjacent_keys.get(letter.lower()) or adjacent_keys.get(_without_accent(letter).lower()):
            word[position] = random.choice(keys.upper() if letter.isupper() else keys)
        else:
            word[position] = letter * 2

    def _count_lost_tokens(self, source: str, perturbed: str) -> int:
        """Count the source's tokens that the perturbed text no longer has."""
        source_ids = self.tokenizer.encode(source)
        return len(source_ids) - LCSseq.similarity(source_ids, self.tokenizer.encode(perturbed))


@cache
def _adjacent_keys(keyboard: Keyboard) -> dict[str, str]:
    """Return the letters around each small letter, on this Latin keyboard and on those of the other scripts."""
    adjacent = {}
    for rows in (_LATIN_KEYBOARDS[keyboard], *_NON_LATIN_KEYBOARDS):
        keys = {(y, x): key for y, row in enumerate(rows) for x, key in enumerate(row) if key != " "}
        for (y, x), key in keys.items():
            # Each row lies half a key to the right of the one above.
            around = [(y, x - 1), (y, x + 1), (y - 1, x), (y - 1, x + 1), (y + 1, x - 1), (y + 1, x)]
            adjacent[key] = "".join(keys.get(place, "") for place in around)
    return adjacent


def _swap_letters(word: list[str], random: Random) -> None:
    if positions := [n for n in range(len(word) - 1) if word[n] != word[n + 1]]:
        n = random.choice(positions)
        word[n], word[n + 1] = word[n + 1], word[n]


def _drop_letter(word: list[str], random: Random) -> None:
    del word[random.randrange(len(word))]


def _without_accent(letter: str) -> str:
    return unicodedata.normalize("NFD", letter)[0].translate(_STROKES) if _ACCENTED.match(letter) else letter


def _without_punctuation(text: str) -> str:
    if not _PUNCTUATION.search(text):
        return text
    words = _PUNCTUATION.sub(" ", text).split()  # by a space, or "this/that" would become one word
    return " ".join(words) or text
