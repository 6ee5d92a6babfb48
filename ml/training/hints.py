"""Finding hints for training pairs in the training data itself.

A pair's match is the most similar of the other pairs (Bulté and Tezcan, 2019). Its terms are the lemmas of a few words
of its own target (Bergmanis and Pinnis, 2021), which the model must learn to copy and inflect.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from random import Random

import regex

from tolmach.ml.core.language_tags import primary
from tolmach.ml.core.matching import UNSPACED, match_words, similarity
from tolmach.ml.core.memory import Entry
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.corpora.overlap import sentence_key
from tolmach.ml.data.tokenizers.hints import MIN_SIMILARITY
from tolmach.ml.translation.memory.index import IndexedMemory
from tolmach.ml.translation.morphology import morphology_of

_LOOKED_UP_AT_ONCE = 200
# A word of three letters or more that is no part of an option or of code. Without spaces, a few characters stand in.
_WORD = regex.compile(
    rf"(?V1)(?<![\w%$\\-])[[\p{{L}}\p{{M}}]--[{UNSPACED}]]{{3,40}}(?!\w)|(?:[{UNSPACED}]\p{{M}}*){{2,4}}"
)
_MAX_SHARE = 0.1  # of the targets; a commoner word is an article or the like, which no glossary lists
_MIN_COMMON_COUNT = 10  # of such a word, because every word has a large share in a few pairs
_WORDS_PER_PAIR = [1, 1, 2, 2, 3, 4]  # one of these is drawn


class MatchFinder:
    """Finds a source's best match among some pairs, as a translation memory of those pairs would."""

    def __init__(self, examples: Sequence[Example], heartbeat: Callable[[], None]) -> None:
        self._heartbeat = heartbeat
        self._memory = IndexedMemory(self._entry(example) for example in examples)

    def _entry(self, example: Example) -> Entry:
        self._heartbeat()
        return Entry(example.source, example.target)

    def best_targets(self, sources: Sequence[str]) -> list[str]:
        """Return the target of each source's best match, or "" if none is similar enough.

        A pair with the same source, case and punctuation aside, is no match. It would teach the model only to copy.
        """
        words_of: dict[str, list[str]] = {}
        targets = []
        for start in range(0, len(sources), _LOOKED_UP_AT_ONCE):
            self._heartbeat()
            batch = sources[start : start + _LOOKED_UP_AT_ONCE]
            for source, entries in zip(batch, self._memory.similar_entries(batch), strict=True):
                for text in (source, *(entry.source for entry in entries)):
                    if text not in words_of:
                        words_of[text] = match_words(text)
                similarities = [similarity(words_of[source], words_of[entry.source]) for entry in entries]
                targets.append(_best_target(source, entries, similarities))
        return targets


def _best_target(source: str, entries: list[Entry], similarities: list[float]) -> str:
    key = sentence_key(source)
    for position in sorted(range(len(entries)), key=lambda position: -similarities[position]):
        if similarities[position] < MIN_SIMILARITY:
            break
        if sentence_key(entries[position].source) != key:
            return entries[position].target
    return ""


class TermSampler:
    """Draws the terms that a glossary might have asked of a target.

    Any word but the commonest may be one. A word alignment would pass over the rare words, and those teach the most,
    because the model can know them only from the hint.
    """

    def __init__(self, examples: Sequence[Example], language: str) -> None:
        """The examples show which words of the target language are common."""
        self._morphology = morphology_of(primary(language))
        counts = Counter(word for example in examples for word in set(_WORD.findall(example.target.lower())))
        min_count = max(_MAX_SHARE * len(examples), _MIN_COMMON_COUNT)
        self._common_words = {word for word, count in counts.items() if count > min_count}

    def draw(self, target: str, random: Random) -> list[str]:
        """Return the lemmas of a few of the target's words, in a random order. Neighbours make one term."""
        words = list(_WORD.finditer(target))
        # In a very narrow domain, all words are common.
        words = [word for word in words if word[0].lower() not in self._common_words] or words
        # At most half of the words, so that the model must still translate.
        count = min(random.choice(_WORDS_PER_PAIR), (len(words) + 1) // 2)
        terms: list[str] = []
        end = 0
        for word in sorted(random.sample(words, count), key=lambda word: word.start()):
            gap = target[end : word.start()]
            if terms and gap in ("", " "):
                terms[-1] += gap + self._lemma(word[0])
            else:
                terms.append(self._lemma(word[0]))
            end = word.end()
        random.shuffle(terms)
        return terms

    def _lemma(self, word: str) -> str:
        """Return a word's lemma with the word's capital. A word that the dictionary lacks is its own."""
        lemma = self._morphology.lemma(word)
        if lemma == word.lower():
            return word
        return lemma.capitalize() if word[0].isupper() else lemma
