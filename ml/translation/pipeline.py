"""Texts in, translations out. The model sees normal prose and nothing else, and what must survive is put back.

The stages, each with its folder:

1. `markup` sets the format's markup aside, and leaves passages of running text.
2. `protection` finds in each passage the spans that the model must not see.
3. `sentences` cuts it into sentences, and spells each in the model's alphabet and, with `casing`, in its usual case.
4. `search` gives all sentences to the engine at once, checks the hypotheses, and searches again for faulty ones.
5. `output` puts back what the chosen hypotheses still lack, with the help of word alignments (`constraints`), and puts
   the text together again, with its tags, escapes and warnings (`writer`).

`preparation` runs the first three. With a translation memory, `memory` takes out the exact matches before the search,
and finds the near ones that steer it. The stages share `passages`, `words`, `glossary`, `options` and `results`.
`documents` reads whole files as texts for this pipeline.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import primary
from tolmach.ml.core.memory import Memory
from tolmach.ml.data.tokenizers.tokenizer import Fields
from tolmach.ml.inference.translator import Engine, Translator
from tolmach.ml.translation.casing.truecaser import Truecaser
from tolmach.ml.translation.glossary import Glossary
from tolmach.ml.translation.hints import Hint
from tolmach.ml.translation.memory.lookup import MemoryLookup
from tolmach.ml.translation.memory.near import EntryReader, PairCache
from tolmach.ml.translation.options import MessageSyntax, TextOptions
from tolmach.ml.translation.output.alignment import AttentionFunction, align_words
from tolmach.ml.translation.output.constraints import enforce_constraints, needs_alignment
from tolmach.ml.translation.output.writer import write_exact_match, write_translation
from tolmach.ml.translation.preparation import PreparedPassage, TextPreparer
from tolmach.ml.translation.protection.format_strings import allows_numbered_arguments
from tolmach.ml.translation.results import Translation, TranslationFault
from tolmach.ml.translation.search.checks import HypothesisChecker
from tolmach.ml.translation.search.hypotheses import Sentence
from tolmach.ml.translation.search.sentence_search import SentenceSearch
from tolmach.ml.translation.sentences.alphabet import Alphabet
from tolmach.ml.translation.sentences.placeholders import PlaceholderTokens
from tolmach.ml.translation.sentences.segmentation import find_cut_between, find_middle_clause
from tolmach.ml.translation.sentences.source_sentence import SourceReader

# The faults that a model makes in a sentence that is too long for it, and may not make in its clauses.
_FAULTS_OF_LENGTH = frozenset(["incomplete", "repetition", "omission", "untranslated"])
_MIN_WORDS_TO_HALVE = 20  # with punctuation marks
_PLAIN_TEXT = TextOptions()


@dataclass(frozen=True)
class Pipeline:
    """One direction of one model, with all that is needed to translate real text with it."""

    translator: Translator
    languages: LanguagePair
    placeholders: PlaceholderTokens
    alphabet: Alphabet
    truecaser: Truecaser
    attention: AttentionFunction
    max_sentence_tokens: int
    check_cancelled: Callable[[], None] = lambda: None  # raises to end the work
    always_raw: bool = False  # True if the model's texts are not sentences, and so skip all stages
    is_autoregressive: bool = True  # False if the model decodes in parallel, and so has no beam
    steerable_engine: Callable[[], Engine] | None = None  # loads the engine that matches and terms can steer
    pair_cache: PairCache = field(default_factory=PairCache)
    hints: Collection[Hint] = ()  # that the model has learned to read

    def translate(
        self,
        texts: Sequence[str],
        options: TextOptions,
        glossary: Glossary | None = None,
        fields: Sequence[Fields] = (),
        syntaxes: Sequence[MessageSyntax] = (),
        memory: Memory | None = None,
    ) -> list[Translation]:
        """Return a translation for each text. `fields` and `syntaxes` are empty, or have an entry for each.

        A text's syntax is what a resource file says about it, such as how it writes format arguments.
        """
        self._validate(texts, options, glossary, fields, has_memory=memory is not None)
        if options.raw or self.always_raw:
            return self._translate_raw(texts, options, fields)

        syntaxes = syntaxes or [MessageSyntax()] * len(texts)
        lookup = None if memory is None else self._lookup(memory, options)
        exact_matches = lookup.match_texts(texts, syntaxes) if lookup else [None] * len(texts)
        preparer = self._preparer(options, glossary)
        prepared = [
            preparer.prepare(text, syntax, number)
            for number, (text, syntax, exact) in enumerate(zip(texts, syntaxes, exact_matches, strict=True), 1)
            if exact is None
        ]
        if lookup:
            lookup.match_parts(prepared)
        passages = [passage for text in prepared for passage in text.passages.values()]
        if lookup:
            lookup.match_sentences(passages)
        if "context" in self.hints:
            for text in prepared:
                text.give_contexts(options.context)

        self._translate_sentences([sentence for passage in passages for sentence in passage.sentences], options)
        self._retry_in_clauses(passages, preparer, options)
        self._keep_arguments_in_order(passages, preparer, options)
        remaining = iter(prepared)
        return [
            write_exact_match(text, exact, options) if exact else write_translation(next(remaining), options)
            for text, exact in zip(texts, exact_matches, strict=True)
        ]

    def _preparer(self, options: TextOptions, glossary: Glossary | None) -> TextPreparer:
        language = primary(self.languages.source)
        reader = SourceReader(self.truecaser, self.alphabet, self.placeholders, glossary, language)
        return TextPreparer(reader, self.languages, options, self._max_tokens(options), self.check_cancelled)

    def _lookup(self, memory: Memory, options: TextOptions) -> MemoryLookup:
        # Entries are read alike for all requests, so that those can share them.
        reader = EntryReader(self._preparer(_PLAIN_TEXT, None), self.pair_cache)
        return MemoryLookup(memory, reader, options, self.languages.target, self.check_cancelled)

    def _translate_raw(self, texts: Sequence[str], options: TextOptions, fields: Sequence[Fields]) -> list[Translation]:
        """Give each text to the model whole and as it is."""
        n_best_lists = self.translator.translate(texts, options.search(), fields)
        source_ids = map(self.translator.tokenizer.encode, texts, fields or [{}] * len(texts))
        return [
            Translation.of_raw(text, ids, hypotheses, options)
            for text, ids, hypotheses in zip(texts, source_ids, n_best_lists, strict=True)
        ]

    def _translate_sentences(self, sentences: list[Sentence], options: TextOptions) -> None:
        """Give each sentence its hypotheses, with its protected spans and glossary terms enforced on them."""
        if not sentences:
            return
        source, target = primary(self.languages.source), primary(self.languages.target)
        checker = HypothesisChecker(self.alphabet, source, target, reads_capitals=self.truecaser.only_case == "upper")
        search = SentenceSearch(
            self.translator,
            checker,
            options.search(),
            self.is_autoregressive,
            self.check_cancelled,
            self.steerable_engine,
            self.hints,
            self.attention,
        )
        search.run(sentences)
        hypotheses = [hypothesis for sentence in sentences for hypothesis in sentence.hypotheses]
        to_align = [hypothesis for hypothesis in hypotheses if needs_alignment(hypothesis, options.alignments)]
        align_words(to_align, self.attention, self.check_cancelled)
        for hypothesis in hypotheses:
            enforce_constraints(hypothesis, self.truecaser, source, target)

    def _retry_in_clauses(self, passages: list[PreparedPassage], preparer: TextPreparer, options: TextOptions) -> None:
        """Translate the halves of each sentence that was too long for the model, and use them if they are faultless."""
        if options.split == "none":
            return
        halves: dict[Sentence, list[Sentence]] = {}
        for passage in passages:
            for sentence in passage.sentences:
                if _is_too_long_for_model(sentence) and (position := find_middle_clause(sentence.source.words)):
                    halves[sentence] = preparer.cut(passage, sentence, position)
        self._translate_sentences([half for pair in halves.values() for half in pair], options)
        faultless = {sentence: pair for sentence, pair in halves.items() if _are_faultless(pair)}
        _replace_by_parts(passages, faultless)

    def _keep_arguments_in_order(
        self, passages: list[PreparedPassage], preparer: TextPreparer, options: TextOptions
    ) -> None:
        """Cut each sentence whose translation has swapped two format arguments that cannot be numbered.

        The cut is between the two. The parts are translated by themselves, and cut again until nothing is swapped.
        """
        passages = [passage for passage in passages if passage.spans and not allows_numbered_arguments(passage.syntax)]
        while True:
            parts: dict[Sentence, list[Sentence]] = {}
            for passage in passages:
                for sentence in passage.sentences:
                    best, *alternatives = sentence.hypotheses
                    if swapped := best.swapped_arguments(passage.syntax):
                        parts[sentence] = preparer.cut(passage, sentence, find_cut_between(best.source.words, *swapped))
                    else:
                        sentence.hypotheses[1:] = [
                            hypothesis
                            for hypothesis in alternatives
                            if not hypothesis.swapped_arguments(passage.syntax)
                        ]
            if not parts:
                return
            self._translate_sentences([part for pair in parts.values() for part in pair], options)
            _replace_by_parts(passages, parts)

    def _max_tokens(self, options: TextOptions) -> int:
        """Return the most tokens that a sentence may have."""
        tokenizer = self.translator.tokenizer
        sentence_tokens = self.max_sentence_tokens + tokenizer.prefix_length
        return min(sentence_tokens, tokenizer.max_source_tokens, options.max_source_tokens)

    def _validate(
        self,
        texts: Sequence[str],
        options: TextOptions,
        glossary: Glossary | None,
        fields: Sequence[Fields],
        has_memory: bool,
    ) -> None:
        """Raise `InputError` unless the model can take these fields, options, glossary and memory."""
        if fields and len(fields) != len(texts):
            raise InputError(f"There are {len(texts):,} texts, but fields for {len(fields):,}. Give them for each.")
        if texts and not fields:  # all lack the same, so the first stands for them
            fields = [{}]
        for number, text_fields in enumerate(fields, 1):
            self.translator.tokenizer.require_fields(text_fields, f"Text {number}")
        if self.always_raw and (options.format != "text" or options.alignments or glossary or has_memory):
            raise InputError(
                "This model takes each text whole and as it is (decoding.raw), so it has no formats, alignments, "
                "glossaries or memories. Send plain texts."
            )
        if options.raw and glossary:
            raise InputError("A glossary cannot be applied to a raw text. Leave out 'raw' or the glossary.")
        if options.raw and has_memory:
            raise InputError("A memory cannot be applied to a raw text. Leave out 'raw' or the memory.")


def _is_too_long_for_model(sentence: Sentence) -> bool:
    """Return whether a long sentence's best hypothesis has a fault that shorter parts might avoid."""
    is_long = len(sentence.source.words) >= _MIN_WORDS_TO_HALVE
    return is_long and any(fault.code in _FAULTS_OF_LENGTH for fault in sentence.hypotheses[0].faults)


def _are_faultless(halves: list[Sentence]) -> bool:
    """Return whether both halves of a sentence have been translated without a serious fault."""
    hypotheses = [half.hypotheses[0] for half in halves]
    # A half may be too short for an omission to show, so their length is judged together.
    num_target_words = sum(len(best.words) for best in hypotheses)
    num_source_words = sum(len(best.source.words) for best in hypotheses)
    is_complete = len(halves) == 2 and 2 * num_target_words >= num_source_words
    return is_complete and not any(best.num_serious_faults for best in hypotheses)


def _replace_by_parts(passages: list[PreparedPassage], parts: dict[Sentence, list[Sentence]]) -> None:
    """Put each sentence's parts in its place in its passage, with the warning `cut_in_parts`."""
    if not parts:
        return
    for passage in passages:
        for sentence in passage.sentences:
            if sentence in parts and not sentence.is_part:
                source = sentence.source
                passage.faults.append(TranslationFault("cut_in_parts", source.start, source.end, source.text))
        passage.sentences = [part for sentence in passage.sentences for part in parts.get(sentence, [sentence])]
