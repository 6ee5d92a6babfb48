"""Texts in, translations out: cut into sentences, searched as one batch, mended, and put together again."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from tolmach.ml.errors import InputError
from tolmach.ml.search.options import Candidate, SearchOptions
from tolmach.ml.serving.answers import Translation
from tolmach.ml.serving.prose import alignment
from tolmach.ml.serving.prose.assembly import Plan, Sentence, assembled, sentences_of
from tolmach.ml.serving.prose.drafts import STRAY, Draft, Source
from tolmach.ml.serving.prose.glossary import Glossary
from tolmach.ml.serving.prose.mending import mended, spaced
from tolmach.ml.serving.prose.options import TextOptions
from tolmach.ml.serving.prose.outline import outline
from tolmach.ml.serving.prose.passages import Passage
from tolmach.ml.serving.prose.sentences import Range, fitting, sentence_ranges, trimmed
from tolmach.ml.serving.prose.stand_ins import StandIns
from tolmach.ml.serving.prose.tags import cuts_into
from tolmach.ml.serving.translator import Translator
from tolmach.ml.text.encoded import IdPair
from tolmach.ml.text.tokenizer import Fields

Attention = Callable[[Sequence[IdPair]], Iterable[tuple[int, alignment.Matrix]]]

MAX_SENTENCES = 100_000  # at once; each takes a few kilobytes
_MAX_CHARACTERS_PER_TOKEN = 20  # a longer text is too long without being counted


@dataclass(frozen=True)
class ProseTranslator:
    translator: Translator
    stand_ins: StandIns
    attention: Attention
    language: str  # of the source
    max_sentence_tokens: int
    pulse: Callable[[], None] = lambda: None  # which may raise, to end the work
    always_raw: bool = False  # its texts are no sentences
    has_beam: bool = True  # without one, each further candidate costs as much as the first

    def translate(
        self,
        texts: Sequence[str],
        options: TextOptions,
        glossary: Glossary | None = None,
        fields: Sequence[Fields] = (),
    ) -> list[Translation]:
        if fields and len(fields) != len(texts):
            raise InputError(f"There are {len(texts):,} texts, but fields for {len(fields):,}. Give them for each.")
        for n, own in enumerate(fields or [{}] * len(texts[:1]), 1):
            self.translator.tokenizer.require_fields(own, f"Text {n}")
        if self.always_raw and (options.format != "text" or options.alignments or glossary):
            raise InputError(
                "This model takes each text whole and as it is (decoding.raw), so it has no formats, alignments or "
                "glossaries. Send plain texts."
            )
        if options.raw and glossary:
            raise InputError("A raw text goes round the glossary. Leave one of the two out.")
        if options.raw or self.always_raw:
            return [Translation.of(own, options) for own in self.translator.translate(texts, options.search(), fields)]
        allowance = iter(range(MAX_SENTENCES))
        plans = [self._plan(text, position, options, glossary, allowance) for position, text in enumerate(texts)]
        sentences = [sentence for parts in plans for sentence in sentences_of(parts)]
        self._search(sentences, options.search())
        wanting = ((s.source, draft) for s in sentences for draft in s.drafts if s.needs_links or draft.strays)
        self._link([(source, draft) for source, draft in wanting if draft.words[0].links is None])
        for sentence in sentences:
            for draft in sentence.drafts:
                words = mended(draft.words, sentence.source) if draft.strays else draft.words
                draft.words = spaced(words, sentence.source)
        return [assembled(parts, options) for parts in plans]

    def _plan(
        self, text: str, position: int, options: TextOptions, glossary: Glossary | None, allowance: Iterator[int]
    ) -> list[str | Plan]:
        try:
            parts = outline(text, options)
        except InputError as error:
            raise InputError(f"Text {position + 1} cannot be translated. {error}") from None
        return [
            part
            if isinstance(part, str)
            else Plan(part, [_allowed(own, allowance) for own in self._cut(part, options, glossary)])
            for part in parts
        ]

    def _cut(self, passage: Passage, options: TextOptions, glossary: Glossary | None) -> Iterator[Sentence]:
        text, tokenizer = passage.text, self.translator.tokenizer
        limit = min(
            self.max_sentence_tokens + tokenizer.prefix_length, tokenizer.max_source_tokens, options.max_source_tokens
        )

        @cache
        def source(own: Range) -> Source:
            return Source.of(text, *own, self.stand_ins, glossary)

        def fits(own: Range) -> bool:
            return own[1] - own[0] <= _MAX_CHARACTERS_PER_TOKEN * limit and len(source(own).ids) <= limit

        split = "sentences" if options.format != "text" and options.split != "none" else options.split
        for sentence in sentence_ranges(text, self.language, split):
            self.pulse()
            for own in fitting(text, _without_silent_edges(passage, sentence), fits):
                if any(map(str.isalnum, text[slice(*own)])):
                    yield Sentence(source(own), options.alignments or cuts_into(passage.root.children, *own))

    def _search(self, sentences: list[Sentence], options: SearchOptions) -> None:
        """The whole beam, so that there is a choice. Where that is not free, only for those with a fault."""
        if not (self.has_beam or options.parallel or options.samples):
            self._search_for(options.n_best, sentences, options)
            sentences = [own for own in sentences if own.drafts[0].warnings or own.drafts[0].strays]
        self._search_for(options.width, sentences, options)

    def _search_for(self, count: int, sentences: list[Sentence], options: SearchOptions) -> None:
        """A sentence that comes twice is searched once."""
        sources = [list(ids) for ids in dict.fromkeys(tuple(sentence.source.ids) for sentence in sentences)]
        bounds = [self.translator.bound(len(ids)) for ids in sources]
        searched = self.translator.engine.search(sources, bounds, options.model_copy(update={"n_best": count}))
        found = dict(zip(map(tuple, sources), searched, strict=True))
        for sentence in sentences:
            self.pulse()
            sentence.drafts = self._choose(sentence.source, found[tuple(sentence.source.ids)], options)

    def _choose(self, source: Source, candidates: list[Candidate], options: SearchOptions) -> list[Draft]:
        """Those with the fewest faults, and among them the likeliest. Draws stay in the order drawn."""
        drafts: dict[tuple[object, ...], Draft] = {}
        for candidate in candidates:
            draft = Draft.of(candidate, source, self.stand_ins)
            # Given a bare number, a model may change it or make a sentence of it.
            if not _has_letters(source.plain) and (draft.warnings or _has_letters(draft.plain)):
                draft = Draft.copy_of(source, candidate)
            elif all(word.kept == STRAY for word in draft.words):
                draft = replace(Draft.copy_of(source, candidate), warnings=["A sentence has been left untranslated."])
            drafts.setdefault((draft.plain, *(word.kept for word in draft.words)), draft)
            if sum(not (own.warnings or own.strays) for own in drafts.values()) == options.n_best:
                break
        as_drawn = options.samples and not options.parallel
        ranked = sorted(drafts.values(), key=lambda own: 0 if as_drawn else 2 * len(own.warnings) + own.strays)
        return ranked[: options.n_best]

    def _link(self, wanted: list[tuple[Source, Draft]]) -> None:
        tokenizer = self.translator.tokenizer
        pairs = [(source.ids, draft.candidate.ids) for source, draft in wanted]
        for n, attention in self.attention(pairs) if pairs else ():
            self.pulse()
            source, draft = wanted[n]
            spelt = [word.text for word in draft.words]
            links = identity = np.eye(len(source.words), dtype=np.float32)
            if spelt != source.spelt:
                links = alignment.word_links(
                    attention,
                    alignment.token_words(source.ids, source.spelt, tokenizer.pieces, tokenizer.prefix_length),
                    alignment.token_words(draft.candidate.ids, spelt, tokenizer.target_pieces),
                    np.array([[ours.casefold() == own.casefold() for own in source.spelt] for ours in spelt]),
                )
            places = [word.kept for word in source.words]
            for word, own in zip(draft.words, links, strict=True):
                is_kept = word.kept is not None and word.kept in places
                word.links = identity[places.index(word.kept)] if is_kept else own


def _allowed(sentence: Sentence, allowance: Iterator[int]) -> Sentence:
    if next(allowance, None) is None:
        raise InputError(f"At most {MAX_SENTENCES:,} sentences can be translated at once. Send fewer.")
    return sentence


def _has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def _without_silent_edges(passage: Passage, sentence: Range) -> Range:
    """An emoji or an image before or after a sentence stays there, and need not trouble the model."""
    start, end = sentence
    for edge in (0, -1):
        while (kept := passage.kept.get(end - 1 if edge else start)) and kept.silent:
            if not (rest := trimmed(passage.text, (start, end - 1) if edge else (start + 1, end))):
                return start, start
            start, end = rest
    return start, end
