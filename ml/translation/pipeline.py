"""Texts in, translations out. The model sees normal prose and nothing else, and what must survive is put back.

The stages, each with its module:

1. `markup` sets the format's markup aside, and leaves passages.
2. `normalization`, `accelerators` and `protected` find in each passage what the model must not see.
3. `segmentation` cuts it into sentences, which `sources` puts into the model's case and alphabet.
4. `search` translates all sentences as one batch, and again those in which `checks` finds a fault.
5. `alignment` and `enforce_constraints` enforce the constraints on what is chosen.
6. `merging` and `writing` put the text together again.

`preparation` runs the first three.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import primary
from tolmach.ml.data.tokenizers.tokenizer import Fields
from tolmach.ml.inference.translator import Translator
from tolmach.ml.translation.casing.truecaser import Truecaser
from tolmach.ml.translation.glossary import Glossary
from tolmach.ml.translation.options import MessageSyntax, TextOptions
from tolmach.ml.translation.output.alignment import AttentionFunction, align_words
from tolmach.ml.translation.output.constraints import enforce_constraints, needs_alignment
from tolmach.ml.translation.output.writer import write_translation
from tolmach.ml.translation.preparation import PreparedPassage, TextPreparer
from tolmach.ml.translation.protection.format_strings import may_be_numbered
from tolmach.ml.translation.results import Translation, TranslationFault
from tolmach.ml.translation.search.checks import HypothesisChecker
from tolmach.ml.translation.search.hypotheses import Sentence
from tolmach.ml.translation.search.sentence_search import SentenceSearch
from tolmach.ml.translation.sentences.alphabet import Alphabet
from tolmach.ml.translation.sentences.placeholders import PlaceholderTokens
from tolmach.ml.translation.sentences.segmentation import find_cut_between, find_middle_clause
from tolmach.ml.translation.sentences.source_sentence import SourceReader

# The faults of a sentence that is too much for the model, and that its clauses may not have.
_OVERTAXED = frozenset(["incomplete", "repetition", "omission", "untranslated"])
_MIN_OVERTAXING_WORDS = 20  # with punctuation marks


@dataclass(frozen=True)
class Pipeline:
    translator: Translator
    languages: LanguagePair
    placeholders: PlaceholderTokens
    alphabet: Alphabet
    truecaser: Truecaser
    attention: AttentionFunction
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

        reader = SourceReader(
            self.truecaser, self.alphabet, self.placeholders, glossary, primary(self.languages.source)
        )
        preparer = TextPreparer(reader, self.languages, options, self._max_tokens(options), self.check_cancelled)
        messages = zip(texts, syntaxes or [MessageSyntax()] * len(texts), strict=True)
        prepared = [preparer.prepare(text, syntax, number) for number, (text, syntax) in enumerate(messages, 1)]
        passages = [passage for text in prepared for passage in text.passages.values()]

        self._translate([sentence for passage in passages for sentence in passage.sentences], options)
        self._try_in_clauses(passages, preparer, options)
        self._keep_arguments_in_order(passages, preparer, options)
        return [write_translation(text, options) for text in prepared]

    def _translate(self, sentences: list[Sentence], options: TextOptions) -> None:
        """Give each sentence its repaired hypotheses."""
        if not sentences:
            return
        source, target = primary(self.languages.source), primary(self.languages.target)
        checker = HypothesisChecker(self.alphabet, source, target, reads_capitals=self.truecaser.only_case == "upper")
        SentenceSearch(self.translator, checker, options.search(), self.has_beam, self.check_cancelled).run(sentences)
        hypotheses = [hypothesis for sentence in sentences for hypothesis in sentence.hypotheses]
        to_align = [hypothesis for hypothesis in hypotheses if needs_alignment(hypothesis, options.alignments)]
        align_words(to_align, self.attention, self.check_cancelled)
        for hypothesis in hypotheses:
            enforce_constraints(hypothesis, self.truecaser, source, target)

    def _try_in_clauses(self, passages: list[PreparedPassage], preparer: TextPreparer, options: TextOptions) -> None:
        """Translate the halves of each sentence that was too much for the model, and take them if they are sound."""
        if options.split == "none":
            return
        halves: dict[Sentence, list[Sentence]] = {}
        for passage in passages:
            for sentence in passage.sentences:
                if _is_overtaxed(sentence) and (position := find_middle_clause(sentence.source.words)):
                    halves[sentence] = preparer.cut(passage, sentence, position)
        self._translate([half for pair in halves.values() for half in pair], options)
        sound = {sentence: pair for sentence, pair in halves.items() if _are_sound(pair)}
        _replace_by_parts(passages, sound)

    def _keep_arguments_in_order(
        self, passages: list[PreparedPassage], preparer: TextPreparer, options: TextOptions
    ) -> None:
        """Where swapped arguments cannot be numbered, cut the sentence between them, until none are swapped."""
        passages = [passage for passage in passages if passage.spans and not may_be_numbered(passage.syntax)]
        while True:
            parts: dict[Sentence, list[Sentence]] = {}
            for passage in passages:
                for sentence in passage.sentences:
                    best, *others = sentence.hypotheses
                    if swapped := best.swapped_arguments(passage.syntax):
                        parts[sentence] = preparer.cut(passage, sentence, find_cut_between(best.source.words, *swapped))
                    else:
                        sentence.hypotheses[1:] = [
                            other for other in others if not other.swapped_arguments(passage.syntax)
                        ]
            if not parts:
                return
            self._translate([part for pair in parts.values() for part in pair], options)
            _replace_by_parts(passages, parts)

    def _max_tokens(self, options: TextOptions) -> int:
        """Return the most tokens that a sentence may have."""
        tokenizer = self.translator.tokenizer
        sentence_tokens = self.max_sentence_tokens + tokenizer.prefix_length
        return min(sentence_tokens, tokenizer.max_source_tokens, options.max_source_tokens)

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


def _is_overtaxed(sentence: Sentence) -> bool:
    is_long = len(sentence.source.words) >= _MIN_OVERTAXING_WORDS
    return is_long and any(fault.code in _OVERTAXED for fault in sentence.hypotheses[0].faults)


def _are_sound(halves: list[Sentence]) -> bool:
    """A half may be too short for an omission to show, so their length is judged together."""
    hypotheses = [half.hypotheses[0] for half in halves]
    written, read = sum(len(best.words) for best in hypotheses), sum(len(best.source.words) for best in hypotheses)
    return len(halves) == 2 and 2 * written >= read and not any(best.harm for best in hypotheses)


def _replace_by_parts(passages: list[PreparedPassage], parts: dict[Sentence, list[Sentence]]) -> None:
    for passage in passages if parts else ():
        for sentence in passage.sentences:
            if sentence in parts and not sentence.is_part:
                source = sentence.source
                passage.faults.append(TranslationFault("cut_in_parts", source.start, source.end, source.text))
        passage.sentences = [part for sentence in passage.sentences for part in parts.get(sentence, [sentence])]
