"""Consulting a translation memory for the texts of one request: whole texts first, then passages, then sentences.

Each step asks the memory once, for all the texts together.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from tolmach.ml.core.matching import match_words, similarity
from tolmach.ml.core.memory import MAX_ENTRY_CHARACTERS, Memory
from tolmach.ml.translation.markup.icu.plurals import plural_rules
from tolmach.ml.translation.memory.exact import ExactMatch, find_exact_match
from tolmach.ml.translation.memory.near import EntryReader, RankedEntry, choose_entries, shown_matches
from tolmach.ml.translation.memory.stored_markup import keeps_markup
from tolmach.ml.translation.memory.stored_parts import PassagePart, parts_of, with_stored_parts
from tolmach.ml.translation.options import MessageSyntax, TextOptions
from tolmach.ml.translation.passages import Range, passages_of, spell
from tolmach.ml.translation.preparation import PreparedPassage, PreparedText, StoredPart

_SOURCES_PER_LOOKUP = 500


@dataclass(frozen=True)
class MemoryLookup:
    """Finds the exact and the near matches of a request's texts."""

    memory: Memory
    reader: EntryReader
    options: TextOptions
    target_language: str
    check_cancelled: Callable[[], None]

    def match_texts(self, texts: Sequence[str], syntaxes: Sequence[MessageSyntax]) -> list[ExactMatch | None]:
        """Return for each text its exact match as a whole, if it has one that is valid in its format."""
        matches = self._exact_matches(list(zip(texts, syntaxes, strict=True)))
        return [
            match if match and keeps_markup(text, match.text, self.options.format) else None
            for text, match in zip(texts, matches, strict=True)
        ]

    def match_parts(self, texts: Sequence[PreparedText]) -> None:
        """Put in the exact matches of passages and sentences, which then no longer go to the model."""
        queries = [
            (text, part, spelling)
            for text in texts
            for prepared in text.passages.values()
            for part in parts_of(prepared)
            for spelling in part.spellings(text.text)
            if self.options.format != "text" or spelling != text.text.strip()  # which has been looked up
        ]
        matches = self._exact_matches([(spelling, text.syntax) for text, _, spelling in queries])
        found: dict[PreparedPassage, list[tuple[PassagePart, str]]] = {}
        for (_, part, _), match in zip(queries, matches, strict=True):
            prepared = part.prepared
            is_taken = bool(prepared.stored) and part.range[0] < prepared.stored[-1].range[1]
            written = part.written(match.text, self.options.format) if match and not is_taken else None
            if match and written is not None:
                prepared.stored.append(StoredPart(part.range, match.is_repaired))
                prepared.matches.append(match.match)
                found.setdefault(prepared, []).append((part, written))
        for prepared, stored in found.items():
            prepared.take_out_stored(with_stored_parts(stored))
        for text in texts:
            _drop_replaced_passages(text, found)

    def match_sentences(self, passages: Sequence[PreparedPassage]) -> None:
        """Give each sentence the pairs that steer its search, and each passage the matches that its answer shows."""
        words_of = cache(match_words)
        segments = [(prepared, segment) for prepared in passages for segment in prepared.segments if segment.sentences]
        for start in range(0, len(segments), _SOURCES_PER_LOOKUP):
            batch = segments[start : start + _SOURCES_PER_LOOKUP]
            sources = [_spelling(prepared, segment.range)[:MAX_ENTRY_CHARACTERS] for prepared, segment in batch]
            for (prepared, segment), source, entries in zip(
                batch, sources, self.memory.similar_entries(sources), strict=True
            ):
                self.check_cancelled()
                # An entry may be like the sentence, or like its whole passage.
                queries, whole = [words_of(source)], prepared.passage.text
                if len(prepared.segments) > 1 and len(whole) <= MAX_ENTRY_CHARACTERS:
                    queries.append(words_of(whole))
                ranked = []
                for entry in entries:
                    entry_words = words_of(entry.source)
                    best = max([similarity(query, entry_words) for query in queries])
                    ranked.append(RankedEntry(entry, entry_words, best))
                ranked.sort(key=lambda candidate: -candidate.similarity)  # among equals, the newest stays first
                prepared.matches += shown_matches(ranked)
                chosen = choose_entries(queries[0], ranked)
                for sentence in segment.sentences:
                    sentence.pairs = self.reader.guiding_pairs(sentence.source, chosen)

    def _exact_matches(self, queries: Sequence[tuple[str, MessageSyntax]]) -> list[ExactMatch | None]:
        """Return the exact match of each source, if it has one."""
        matches: list[ExactMatch | None] = [None] * len(queries)
        positions = [n for n, (source, _) in enumerate(queries) if 0 < len(source.strip()) <= MAX_ENTRY_CHARACTERS]
        for start in range(0, len(positions), _SOURCES_PER_LOOKUP):
            self.check_cancelled()
            batch = positions[start : start + _SOURCES_PER_LOOKUP]
            keys = [(queries[n][0], queries[n][1].context or self.options.context) for n in batch]
            for n, (source, context), entries in zip(batch, keys, self.memory.exact_entries(keys), strict=True):
                if self._is_one_of_several_plurals(queries[n][1]):
                    entries = [entry for entry in entries if entry.context == context]
                matches[n] = find_exact_match(source, entries, self.target_language, self.options.ignore_tags)
        return matches

    def _is_one_of_several_plurals(self, syntax: MessageSyntax) -> bool:
        """Return whether a message is a plural form whose source may also be that of another form."""
        rules = plural_rules(self.target_language, "plural")
        return syntax.count is not None and (rules is None or len(rules.numbers) > 2)


def _spelling(prepared: PreparedPassage, part: Range) -> str:
    """Return a range of a passage as it is written, but without its paired tags."""
    return spell(prepared.passage.content(*part))


def _drop_replaced_passages(text: PreparedText, found: dict[PreparedPassage, list[tuple[PassagePart, str]]]) -> None:
    """Forget the passages within the tags that an exact match has replaced, such as an image's description."""
    for prepared in list(text.passages.values()):
        for part, _ in found.get(prepared, []):
            whole = prepared.passage.with_items(part.items)
            for passage in list(passages_of([whole]))[1:]:
                text.passages.pop(passage, None)
