"""Texts in, translations out. The model sees normal prose and nothing else, and what must survive is put back.

The stages, each with its module:

1. `markup` sets the format's markup aside, and leaves passages.
2. `normalization`, `accelerators` and `protected` find in each passage what the model must not see.
3. `segmentation` cuts it into sentences, which `sources` puts into the model's case and alphabet.
4. `search` translates all sentences as one batch, and again those that `hypotheses` finds faulty.
5. `alignment` and `repair` enforce the constraints on what is chosen.
6. `merging` and `writing` put the text together again.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from tolmach.ml.corpora.stored import Languages
from tolmach.ml.errors import InputError
from tolmach.ml.serving.translator import Translator
from tolmach.ml.text.languages import primary
from tolmach.ml.text.tokenizer import Fields
from tolmach.ml.translation.accelerators import take_accelerator
from tolmach.ml.translation.alignment import Attention, align
from tolmach.ml.translation.alphabet import Alphabet
from tolmach.ml.translation.arguments import may_be_numbered, reserved_characters
from tolmach.ml.translation.casing import Truecaser
from tolmach.ml.translation.glossary import Glossary
from tolmach.ml.translation.hypotheses import Hypothesis, HypothesisReader
from tolmach.ml.translation.lines import quote_prefixes
from tolmach.ml.translation.markup.formats import parse
from tolmach.ml.translation.normalization import normalize, undoubled
from tolmach.ml.translation.options import MessageSyntax, TextOptions
from tolmach.ml.translation.passages import Passage, Range, passages_of
from tolmach.ml.translation.placeholders import PlaceholderTokens
from tolmach.ml.translation.protected import find_protected_spans, masked
from tolmach.ml.translation.repair import needs_alignment, repair
from tolmach.ml.translation.results import Translation
from tolmach.ml.translation.search import Search, Sentence
from tolmach.ml.translation.segmentation import cut_between, cut_to_fit, ends_sentence, split_sentences, without_edges
from tolmach.ml.translation.sources import SourceSentence
from tolmach.ml.translation.warnings import Fault
from tolmach.ml.translation.words import has_letters, split_words
from tolmach.ml.translation.writing import PreparedPassage, PreparedText, write_translation

MAX_SENTENCES = 100_000  # at once; each takes a few kilobytes
_MAX_CHARACTERS_PER_TOKEN = 20  # a longer text is too long without being counted


@dataclass(frozen=True)
class Pipeline:
    translator: Translator
    languages: Languages
    placeholders: PlaceholderTokens
    alphabet: Alphabet
    truecaser: Truecaser
    attention: Attention
    max_sentence_tokens: int
    check_cancelled: Callable[[], None] = lambda: None  # raises to end the work
    always_raw: bool = False  # the model's texts are no sentences
    has_beam: bool = True

    def translate(
        self,
        texts: Sequence[str],
        options: TextOptions,
        glossary: Glossary | None = None,
        fields: Sequence[Fields] = (),
        syntaxes: Sequence[MessageSyntax] = (),
    ) -> list[Translation]:
        """Return a translation for each text. `fields` and `syntaxes` are empty, or have an entry for each."""
        self._validate(texts, options, glossary, fields)
        if options.raw or self.always_raw:
            outputs = self.translator.translate(texts, options.search(), fields)
            ids = map(self.translator.tokenizer.encode, texts, fields or [{}] * len(texts))
            return [Translation.of_raw(*parts, options) for parts in zip(texts, ids, outputs, strict=True)]

        run = _Run(self, options, glossary)
        syntaxes = syntaxes or [MessageSyntax()] * len(texts)
        prepared = [
            run.prepare(*message, number) for number, message in enumerate(zip(texts, syntaxes, strict=True), 1)
        ]
        run.translate([passage for text in prepared for passage in text.passages.values()])
        return [write_translation(text, options) for text in prepared]

    def _validate(
        self, texts: Sequence[str], options: TextOptions, glossary: Glossary | None, fields: Sequence[Fields]
    ) -> None:
        if fields and len(fields) != len(texts):
            raise InputError(f"There are {len(texts):,} texts, but fields for {len(fields):,}. Give them for each.")
        for number, text_fields in enumerate(fields or [{}] * len(texts[:1]), 1):
            self.translator.tokenizer.require_fields(text_fields, f"Text {number}")
        if self.always_raw and (options.format != "text" or options.alignments or glossary):
            raise InputError(
                "This model takes each text whole and as it is (decoding.raw), so it has no formats, alignments or "
                "glossaries. Send plain texts."
            )
        if options.raw and glossary:
            raise InputError("A raw text goes round the glossary. Leave one of the two out.")


class _Run:
    """One call of the pipeline."""

    def __init__(self, pipeline: Pipeline, options: TextOptions, glossary: Glossary | None) -> None:
        self._pipeline, self._options, self._glossary = pipeline, options, glossary
        self._languages = Languages(
            source=primary(pipeline.languages.source), target=primary(pipeline.languages.target)
        )
        self._num_sentences = 0

    def prepare(self, text: str, syntax: MessageSyntax, number: int) -> PreparedText:
        try:
            skeleton = parse(text, self._options, self._pipeline.languages, syntax)
        except InputError as error:
            raise InputError(f"Text {number} cannot be translated. {error}") from None
        passages = {passage: self._prepare_passage(passage, syntax) for passage in passages_of(skeleton)}
        return PreparedText(text, syntax, skeleton, passages)

    def translate(self, passages: list[PreparedPassage]) -> None:
        """Give every sentence its repaired hypotheses. One whose arguments are swapped goes again, in parts."""
        pipeline = self._pipeline
        reader = HypothesisReader(pipeline.alphabet, self._languages)
        search = Search(
            pipeline.translator, reader, self._options.search(), pipeline.has_beam, pipeline.check_cancelled
        )
        while waiting := [
            sentence for passage in passages for sentence in passage.sentences if not sentence.hypotheses
        ]:
            search.run(waiting)
            hypotheses = [hypothesis for sentence in waiting for hypothesis in sentence.hypotheses]
            align(list(filter(self._needs_alignment, hypotheses)), pipeline.attention, pipeline.check_cancelled)
            for hypothesis in hypotheses:
                repair(hypothesis, pipeline.truecaser)
            for passage in passages:
                passage.sentences = [
                    part for sentence in passage.sentences for part in self._in_order(sentence, passage)
                ]

    def _prepare_passage(self, passage: Passage, syntax: MessageSyntax) -> PreparedPassage:
        passage = normalize(passage)
        if passage.keeps_lines and self._options.split == "auto" and ">" in passage.text:
            passage = passage.with_characters(quote_prefixes(passage.text))
        passage, accelerator = take_accelerator(passage, syntax)
        mark = accelerator.mark if accelerator else syntax.accelerator or ""
        reserved = reserved_characters(passage.text, syntax) + mark * bool(accelerator or 2 * mark in passage.text)
        passage = undoubled(passage, reserved.replace("%", ""))
        spans = find_protected_spans(passage, syntax)
        prepared = PreparedPassage(passage, spans, accelerator, reserved)
        text = masked(passage.text, spans)
        for sentence in split_sentences(text, self._languages.source, self._options.split, passage.keeps_lines):
            self._pipeline.check_cancelled()
            prepared.sentences += (Sentence(source, syntax) for source in self._fitting(prepared, text, sentence))
        return prepared

    def _fitting(self, prepared: PreparedPassage, text: str, sentence: Range) -> Iterator[SourceSentence]:
        """Yield the sentence as the model reads it, in parts if it is too long for that."""
        sources: dict[Range, SourceSentence | None] = {}

        def fits(part: Range) -> bool:
            if part[1] - part[0] > _MAX_CHARACTERS_PER_TOKEN * self._max_tokens:
                return False
            source = sources[part] = self._read(prepared, part)
            return source is None or len(source.ids) <= self._max_tokens

        parts = list(cut_to_fit(text, sentence, fits))
        if not all(ends_sentence(text, end) for _, end in parts[:-1]):
            prepared.faults.append(Fault("cut_in_parts", *sentence, prepared.passage.text[slice(*sentence)]))
        for part in parts:
            if source := sources[part] if part in sources else self._read(prepared, part):
                self._count_sentence()
                yield source

    def _read(self, prepared: PreparedPassage, part: Range) -> SourceSentence | None:
        """Return None if there is nothing in it for the model: text without letters is copied."""
        pipeline, passage, spans = self._pipeline, prepared.passage, prepared.spans
        first, last = (bisect_left(spans, position, key=lambda span: span.start) for position in part)
        words = without_edges(split_words(passage.text, *part, spans[first:last]))
        if not words:
            return None
        prose = "".join(word.text for word in words if word.span is None)
        source = SourceSentence.read(
            passage, words, pipeline.truecaser, pipeline.alphabet, self._glossary, pipeline.placeholders
        )
        if has_letters(source.masked) or source.terms:
            return source
        if has_letters(prose):  # which the model cannot read
            prepared.faults.append(Fault("untranslated", source.start, source.end, source.text))
        return None

    def _in_order(self, sentence: Sentence, prepared: PreparedPassage) -> Iterator[Sentence]:
        """Yield the sentence if its unnumbered arguments keep their meaning, and otherwise its two parts."""
        if may_be_numbered(sentence.syntax) or not sentence.hypotheses:
            yield sentence
            return
        swapped = sentence.hypotheses[0].swapped_arguments(sentence.syntax)
        if swapped is None:
            sentence.hypotheses = [own for own in sentence.hypotheses if not own.swapped_arguments(sentence.syntax)]
            yield sentence
            return
        source = sentence.hypotheses[0].source
        prepared.faults.append(Fault("cut_in_parts", source.start, source.end, source.text))
        cut = cut_between(source.words, *swapped)
        for part in ((source.start, cut), (cut, source.end)):
            if part_source := self._read(prepared, part):
                yield Sentence(part_source, sentence.syntax)

    def _needs_alignment(self, hypothesis: Hypothesis) -> bool:
        source = hypothesis.source
        if hypothesis.is_empty:
            return False
        return (
            self._options.alignments
            or source.passage.has_tag_within(source.start, source.end)
            or needs_alignment(hypothesis)
        )

    def _count_sentence(self) -> None:
        self._num_sentences += 1
        if self._num_sentences > MAX_SENTENCES:
            raise InputError(f"At most {MAX_SENTENCES:,} sentences can be translated at once. Send fewer.")

    @cached_property
    def _max_tokens(self) -> int:
        tokenizer = self._pipeline.translator.tokenizer
        sentence_tokens = self._pipeline.max_sentence_tokens + tokenizer.prefix_length
        return min(sentence_tokens, tokenizer.max_source_tokens, self._options.max_source_tokens)
