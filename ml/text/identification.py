"""Which language a text is in (Lui and Baldwin, 2012), judged by its prose alone."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import regex

_READ_CHARACTERS = 5000  # more tell nothing new
_SAMPLED_TEXTS = 200
_SAMPLED_SENTENCES = 50
_SEARCHED_CHARACTERS = 200_000  # for prose, which in a web page may come late

# Markup and code look like English, or like nothing. Every pattern ends at the latest where its next match could begin.
_NOT_PROSE = re.compile(
    r"""
      <(script|style|code|pre)\b (?: (?!</\1) . )*
    | <[^<>]*>
    | ``` .*? (?: ``` | \Z ) | `[^`\n]*`
    | \{ [^{}\s]* \} | \{\{ [^{}]* \}\} | \{% [^{}]* %\}
    | \{ \s* \w+ \s* , \s* \w+ | \b (?: zero|one|two|few|many|other ) \s* \{
    | % (?: \(\w+\) )? [-+#'.*$\d]{0,12} [hlL]{0,2} [a-zA-Z@]
    | (?<![\w-]) [a-z-]+ (?: [ ]\|[ ] [a-z-]+ )+
    | \\[nrt] | &\#\w{9,}
    """,
    re.VERBOSE | re.DOTALL,
)
# Of a word: an option, an address, a path or an identifier.
_CODE = re.compile(r"^\W?[-$]|[_=@\\|]|[a-z][A-Z]|[A-Za-z]\d|[A-Za-z][./:]+[A-Za-z]|^\W?/")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|[\n。！？]")
# In a script without spaces, so many letters are about a word.
_WORD = regex.compile(
    r"""
      [\p{Han}\p{Hiragana}\p{Katakana}]{1,2}
    | [\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]{1,5}
    | \p{L} [\p{L}\p{M}'’-]*
    """,
    regex.VERBOSE,
)
_LATIN = regex.compile(r"\p{Latin}")


@dataclass(frozen=True)
class Evidence:
    """What some texts show of their language."""

    sentences: list[str]
    """A sample from all over the texts, without markup, placeholders and code."""
    probabilities: dict[str, float]
    """By the identifier's labels, the likeliest first. Empty if there is no prose."""

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        sentences = _sample_sentences(texts)
        return cls(sentences, probabilities(" ".join(sentences).lower()))

    @property
    def language(self) -> str:
        """The likeliest, or an empty string."""
        return next(iter(self.probabilities), "")

    @property
    def words(self) -> list[str]:
        return _WORD.findall(" ".join(self.sentences))

    @property
    def prose_bytes(self) -> float:
        """How much of it can be no name. In UTF-8, a script that says more with a letter has more bytes."""
        return sum(map(_prose_bytes, self.words))

    @property
    def is_latin(self) -> bool:
        letters = "".join(self.words)
        return 2 * len(_LATIN.findall(letters)) >= len(letters)


def probabilities(text: str) -> dict[str, float]:
    """Return the probability of each known language, the likeliest first, or nothing for a text without letters."""
    text = text[:_READ_CHARACTERS]
    if not _has_letters(text):
        return {}
    return {language: float(share) for language, share in _identifier().rank(text) if language != "zxx"}


def known_languages() -> list[str]:
    """Return the identifier's labels, which are ISO 639 codes."""
    return [label for label in _identifier().labels if label != "zxx"]


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _sample_sentences(texts: Sequence[str]) -> list[str]:
    texts = _evenly(texts, _SAMPLED_TEXTS)
    prose = (_without_markup(text[: _SEARCHED_CHARACTERS // len(texts)]) for text in texts)
    sentences = [sentence for text in prose for sentence in _SENTENCE_END.split(text) if _has_letters(sentence)]
    sample = _evenly(sentences, _SAMPLED_SENTENCES)
    shortened = (sentence.strip()[: _READ_CHARACTERS // len(sample)] for sentence in sample)
    return list(filter(None, map(_without_code, shortened)))


def _evenly(texts: Sequence[str], count: int) -> Sequence[str]:
    return texts if len(texts) <= count else [texts[n * len(texts) // count] for n in range(count)]


def _has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def _without_markup(text: str) -> str:
    text = html.unescape(_NOT_PROSE.sub(" ", text))
    return text.replace("\N{SOFT HYPHEN}", "").replace("\N{ZERO WIDTH SPACE}", "")


def _without_code(sentence: str) -> str:
    words = filter(_has_letters, sentence.split())
    # In a script without spaces, a whole sentence is one word, and a little code in it does no harm.
    return " ".join(word for word in words if not (word.isascii() and _CODE.search(word)))


def _prose_bytes(word: str) -> float:
    """A capitalised word may be a name, and counts for nothing. Capitals hide that, so they count for a quarter."""
    if word.isupper():
        return len(word.encode()) / 4
    return 0 if word[0].isupper() else len(word.encode())
