"""Stages 1 to 3: from a text to the sentences that the model reads, with its markup and protected spans set aside."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import primary
from tolmach.ml.translation.markup.formats import parse_markup
from tolmach.ml.translation.options import MessageSyntax, TextOptions
from tolmach.ml.translation.passages import OBJECT_CHAR, Passage, Range, Skeleton, passages_of
from tolmach.ml.translation.protection.accelerators import Accelerator, take_accelerator
from tolmach.ml.translation.protection.format_strings import format_escapes
from tolmach.ml.translation.protection.normalization import normalize, unescape
from tolmach.ml.translation.protection.spans import find_protected_spans, mask_spans
from tolmach.ml.translation.results import Match, TranslationFault
from tolmach.ml.translation.search.hypotheses import Sentence
from tolmach.ml.translation.sentences.lines import quote_prefixes
from tolmach.ml.translation.sentences.segmentation import (
    cut_to_fit,
    ends_sentence,
    split_sentences,
    without_copied_edges,
)
from tolmach.ml.translation.sentences.source_sentence import SourceReader, SourceSentence
from tolmach.ml.translation.words import ProtectedSpan, has_letters, split_words

MAX_SENTENCES = 100_000  # at once; each takes a few kilobytes
_MAX_CHARACTERS_PER_TOKEN = 20  # a longer text is too long without being counted


class Segment(NamedTuple):
    """A sentence as the splitter has found it, with what the model reads of it: nothing, all of it, or its parts."""

    range: Range
    sentences: list[Sentence]


class StoredPart(NamedTuple):
    """A range of a passage whose translation is an exact match from a memory."""

    range: Range
    is_repaired: bool


@dataclass(eq=False)
class PreparedPassage:
    """A passage with its sentences, and all that must be put back into its translation."""

    passage: Passage  # in normal form
    syntax: MessageSyntax
    spans: list[ProtectedSpan]
    accelerator: Accelerator | None
    escapes: dict[str, str]  # how the message must spell these characters of a translation
    sentences: list[Sentence] = field(default_factory=list)
    faults: list[TranslationFault] = field(default_factory=list)  # that belong to the passage, and not to a hypothesis
    segments: list[Segment] = field(default_factory=list)
    stored: list[StoredPart] = field(default_factory=list)  # in order
    matches: list[Match] = field(default_factory=list)  # exact and near

    def take_out_stored(self, passage: Passage) -> None:
        """Take the passage that has the `stored` parts translated, and forget all that was prepared for those."""
        starts = [part.range[0] for part in self.stored]

        def is_stored(position: int) -> bool:
            index = bisect_right(starts, position)
            return index > 0 and position < self.stored[index - 1].range[1]

        if self.accelerator:
            places = (self.passage.source_range(*part.range) for part in self.stored)
            if any(start <= self.accelerator.source_position < end for start, end in places):
                self.accelerator = None
        self.passage = passage
        self.segments = [segment for segment in self.segments if not is_stored(segment.range[0])]
        self.sentences = [sentence for sentence in self.sentences if not is_stored(sentence.source.start)]
        self.faults = [fault for fault in self.faults if not is_stored(fault.start)]


@dataclass
class PreparedText:
    """A text as its skeleton, with each passage prepared for translation."""

    text: str
    syntax: MessageSyntax
    skeleton: Skeleton
    passages: dict[Passage, PreparedPassage]  # by the skeleton's passages, which are not yet in normal form

    @property
    def sentences(self) -> list[Sentence]:
        """The sentences of all its passages, in order."""
        return [sentence for prepared in self.passages.values() for sentence in prepared.sentences]

    def give_contexts(self, context: str) -> None:
        """Give each sentence the one before it as its context, and the first the text's own."""
        for prepared in self.passages.values():
            text = prepared.passage.text
            ranges = sorted(
                [*(segment.range for segment in prepared.segments), *(part.range for part in prepared.stored)]
            )
            sentences = {segment.range: segment.sentences for segment in prepared.segments}
            for start, end in ranges:
                for sentence in sentences.get((start, end), []):
                    sentence.context = context
                context = text[start:end].replace(OBJECT_CHAR, "")


@dataclass
class TextPreparer:
    """Prepares the texts of one request, and refuses it if they have too many sentences in all."""

    reader: SourceReader
    languages: LanguagePair
    options: TextOptions
    max_tokens: int  # of a sentence
    check_cancelled: Callable[[], None]
    num_sentences: int = 0

    def prepare(self, text: str, syntax: MessageSyntax, number: int) -> PreparedText:
        """Return the text with its passages and their sentences. `number` names the text in an error."""
        try:
            skeleton = parse_markup(text, self.options, self.languages, syntax)
        except InputError as error:
            raise InputError(f"Text {number} cannot be translated. {error}") from None
        passages = {passage: self._prepare_passage(passage, syntax) for passage in passages_of(skeleton)}
        return PreparedText(text, syntax, skeleton, passages)

    def cut(self, prepared: PreparedPassage, sentence: Sentence, position: int) -> list[Sentence]:
        """Return the parts of a sentence before and after a position, each to be translated by itself."""
        halves = (sentence.source.start, position), (position, sentence.source.end)
        sources = (self._read(prepared, half) for half in halves)
        return [
            Sentence(source, prepared.syntax, is_part=True, pairs=sentence.pairs)
            for source in sources
            if source and source.is_translatable
        ]

    def _prepare_passage(self, passage: Passage, syntax: MessageSyntax) -> PreparedPassage:
        """Normalise a passage, find its protected spans and cut it into sentences."""
        passage = normalize(passage)
        if passage.keeps_lines and self.options.split == "auto" and ">" in passage.text:
            passage = passage.with_characters(quote_prefixes(passage.text))
        passage, accelerator = take_accelerator(passage, syntax)
        escapes = format_escapes(passage.text, syntax)
        mark = accelerator.mark if accelerator else syntax.accelerator
        if mark and (accelerator or 2 * mark in passage.text):
            escapes[mark] = 2 * mark
        passage, escapes = unescape(passage, escapes)

        prepared = PreparedPassage(passage, syntax, find_protected_spans(passage, syntax), accelerator, escapes)
        if passage.is_partial:
            prepared.faults.append(TranslationFault("cut_in_parts", 0, len(passage.text), passage.text))
        for position, code in passage.codes.items():
            if code.has_prose:
                prepared.faults.append(TranslationFault("untranslated", position, position + 1, OBJECT_CHAR))
        text = mask_spans(passage.text, prepared.spans)
        for sentence in split_sentences(text, primary(self.languages.source), self.options.split, passage.keeps_lines):
            self.check_cancelled()
            num_earlier = len(prepared.sentences)
            for source in self._fitting_parts(prepared, text, sentence):
                self._add_sentence(prepared, source)
            prepared.segments.append(Segment(sentence, prepared.sentences[num_earlier:]))
        return prepared

    def _fitting_parts(self, prepared: PreparedPassage, text: str, sentence: Range) -> Iterator[SourceSentence]:
        """Yield the sentence as the model reads it, in parts if it is too long for that."""
        sources: dict[Range, SourceSentence | None] = {}

        def fits(part: Range) -> bool:
            start, end = part
            if end - start > _MAX_CHARACTERS_PER_TOKEN * self.max_tokens:
                return False
            source = sources[part] = self._read(prepared, part)
            return source is None or len(source.ids) <= self.max_tokens

        parts = list(cut_to_fit(text, sentence, fits))
        if not all(ends_sentence(text, end) for _, end in parts[:-1]):
            prepared.faults.append(TranslationFault("cut_in_parts", *sentence, prepared.passage.text[slice(*sentence)]))
        for part in parts:
            source = sources[part] if part in sources else self._read(prepared, part)
            if source:
                yield source

    def _read(self, prepared: PreparedPassage, part: Range) -> SourceSentence | None:
        """Return a range of the passage as the model reads it, or None if all of it is to be copied."""
        first, last = (bisect_left(prepared.spans, position, key=lambda span: span.start) for position in part)
        words = without_copied_edges(split_words(prepared.passage.text, *part, prepared.spans[first:last]))
        return self.reader.read(prepared.passage, words) if words else None

    def _add_sentence(self, prepared: PreparedPassage, source: SourceSentence) -> None:
        """Add a sentence to the passage, unless it has no letters that the model can read. Then it is copied."""
        if not source.is_translatable:
            if has_letters(source.unreadable):
                prepared.faults.append(TranslationFault("untranslated", source.start, source.end, source.text))
            return
        prepared.sentences.append(Sentence(source, prepared.syntax))
        self.num_sentences += 1
        if self.num_sentences > MAX_SENTENCES:
            raise InputError(f"At most {MAX_SENTENCES:,} sentences can be translated at once. Send fewer.")
