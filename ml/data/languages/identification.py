"""Which language a text is in (Lui and Baldwin, 2012), judged by its prose alone."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any, Self

import regex

_READ_CHARACTERS = 5000  # more tell nothing new
_SAMPLED_TEXTS = 200
_SAMPLED_SENTENCES = 50
_SEARCHED_CHARACTERS = 200_000  # for prose, which in a web page may come late
_LIKELIEST = 5

# The identifier takes all its languages to be equally common, so a short Russian text may look a little more Uzbek.
_WIDESPREAD = frozenset("ar de en es fr hi it ja pt ru zh".split())
_WIDESPREAD_ODDS = 2.5

# Markup and code look like English, or like nothing. Every pattern ends at the latest where its next match could begin.
_NOT_PROSE = re.compile(
    r"""
      <(script|style|code|pre)\b (?: (?!</\1) . )*
    | < [\x00-;=?-~] [^<>]* >  # and not `<имя>`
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
class LanguageEvidence:
    """What some texts show of their language."""

    sentences: list[str]
    """A sample from all over the texts, without markup, placeholders and code."""
    probabilities: dict[str, float]
    """The probability of each of the identifier's labels, the likeliest first. It is empty if there is no prose."""

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        """Examine some texts together."""
        sentences = _sample_sentences(texts)
        return cls(sentences, probabilities(" ".join(sentences).lower()))

    @property
    def language(self) -> str:
        """The likeliest language, or an empty string. Of two that are about as likely, it is the more widespread."""
        weighted = {tag: share * (_WIDESPREAD_ODDS if tag in _WIDESPREAD else 1) for tag, share in self.likeliest}
        return max(weighted, key=weighted.__getitem__, default="")

    @property
    def likeliest(self) -> list[tuple[str, float]]:
        """The five likeliest languages, with their probabilities."""
        return list(islice(self.probabilities.items(), _LIKELIEST))

    @property
    def words(self) -> list[str]:
        """The words of the sample. In a script without spaces, a few letters count as one."""
        return _WORD.findall(" ".join(self.sentences))

    @property
    def prose_bytes(self) -> float:
        """The bytes of the words that cannot be names. A script that says more with a letter has more bytes for it."""
        return sum(map(_prose_bytes, self.words)) + sum(map(_first_word_bytes, self.sentences))

    @property
    def latin_share(self) -> float:
        """The share of the letters that are Latin. It is 1 if there are no letters."""
        letters = list(filter(str.isalpha, "".join(self.words)))
        return len(list(filter(_LATIN.match, letters))) / len(letters) if letters else 1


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
    """Return a bounded sample of sentences from all over the texts, without their markup and code."""
    texts = _even_sample(texts, _SAMPLED_TEXTS)
    prose = (_without_markup(text[: _SEARCHED_CHARACTERS // len(texts)]) for text in texts)
    sentences = [sentence for text in prose for sentence in _SENTENCE_END.split(text) if _has_letters(sentence)]
    sample = _even_sample(sentences, _SAMPLED_SENTENCES)
    shortened = (sentence.strip()[: _READ_CHARACTERS // len(sample)] for sentence in sample)
    return list(filter(None, map(_without_code, shortened)))


def _even_sample(texts: Sequence[str], count: int) -> Sequence[str]:
    return texts if len(texts) <= count else [texts[n * len(texts) // count] for n in range(count)]


def _has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def _without_markup(text: str) -> str:
    text = html.unescape(_NOT_PROSE.sub(" ", text))
    return text.replace("\N{SOFT HYPHEN}", "").replace("\N{ZERO WIDTH SPACE}", "")


def _without_code(sentence: str) -> str:
    """Return a sentence without the words that are options, addresses, paths or identifiers."""
    words = filter(_has_letters, sentence.split())
    # In a script without spaces, a whole sentence is one word, and a little code in it does no harm.
    return " ".join(word for word in words if not (word.isascii() and _CODE.search(word)))


def _prose_bytes(word: str) -> float:
    """Return what a word counts as prose: nothing if it may be a name, and a third if capitals hide whether it is."""
    if word.isupper():
        return len(word.encode()) / 3
    return 0 if word[0].isupper() else len(word.encode())


def _first_word_bytes(sentence: str) -> int:
    """Return the bytes of the capitalised first word of a whole sentence, which need not be a name after all."""
    words = _WORD.findall(sentence)
    is_whole = sentence.endswith((".", "!", "?")) and any(word.islower() for word in words)
    return len(words[0].encode()) if is_whole and not _prose_bytes(words[0]) else 0
