"""From the hypotheses of a text's sentences to its translation, with its alternatives, warnings and alignments."""

import math
import re
from collections.abc import Iterator
from itertools import accumulate

from tolmach.ml.translation.memory.exact import ExactMatch
from tolmach.ml.translation.memory.near import MAX_SHOWN
from tolmach.ml.translation.options import TextOptions
from tolmach.ml.translation.output.assembly import assemble_passage, copy_items
from tolmach.ml.translation.output.confidence import REPAIRED, STORED, confidence_of
from tolmach.ml.translation.passages import (
    OBJECT_CHAR,
    BlockEdge,
    Fragment,
    Passage,
    Range,
    Skeleton,
    passages_of,
    source_place,
)
from tolmach.ml.translation.preparation import PreparedPassage, PreparedText
from tolmach.ml.translation.protection.accelerators import put_accelerator
from tolmach.ml.translation.protection.format_strings import (
    allows_numbered_arguments,
    argument_order,
    count_unnumbered,
    number_arguments,
)
from tolmach.ml.translation.results import (
    Alignment,
    Alternative,
    Match,
    Origin,
    TranslatedPassage,
    Translation,
    TranslationFault,
    TranslationWarning,
)
from tolmach.ml.translation.search.hypotheses import CheckedHypothesis, Sentence

_NO_SPACE = re.compile(r"\S+")


def write_translation(prepared: PreparedText, options: TextOptions) -> Translation:
    """Return the translation of a text whose sentences have their hypotheses.

    The nth alternative has each sentence's nth hypothesis. Scores are means over all tokens.
    """
    sentences = prepared.sentences
    best = _Writer(prepared, options, rank=0)
    fragments = best.write(prepared.skeleton)
    scores = {_joined(fragments): _score(sentences, 0)}
    for rank in range(1, max((len(sentence.hypotheses) for sentence in sentences), default=1)):
        alternative = _joined(_Writer(prepared, options, rank).write(prepared.skeleton))
        scores.setdefault(alternative, _score(sentences, rank))

    (text, score), *alternatives = scores.items()
    hypotheses = [sentence.hypotheses[0] for sentence in sentences]
    warnings = sorted(dict.fromkeys(best.faults), key=lambda fault: fault.start)
    details = [TranslationWarning.of(*fault) for fault in warnings]
    passages = list(prepared.passages.values())
    blocks = list(_blocks(prepared, fragments, best.lengths, options))
    return Translation(
        text=text,
        score=score,
        confidence=blocks[0].confidence if len(blocks) == len(passages) == 1 else confidence_of(passages, options),
        origin=_origin(passages),
        matches=_best_matches(passages),
        passages=blocks,
        alternatives=[
            Alternative(text=alternative_text, score=alternative_score)
            for alternative_text, alternative_score in alternatives
        ],
        warnings=list(dict.fromkeys(warning.message for warning in details)),
        warning_details=details,
        alignments=list(_alignments(fragments)) if options.alignments else None,
        token_ids=[(hypothesis.source.ids, hypothesis.token_hypothesis.ids) for hypothesis in hypotheses],
        num_terms=sum(len(sentence.source.terms) for sentence in sentences),
    )


def write_exact_match(source: str, exact: ExactMatch, options: TextOptions) -> Translation:
    """Return the translation of a text that a memory has as a whole."""
    confidence = REPAIRED if exact.is_repaired else STORED
    ranges = (0, len(source)), (0, len(exact.text))
    return Translation(
        text=exact.text,
        score=0,
        confidence=confidence,
        origin="memory",
        matches=[exact.match],
        alternatives=[],
        warnings=[],
        warning_details=[],
        alignments=[Alignment(source=ranges[0], target=ranges[1])] if options.alignments else None,
        passages=[TranslatedPassage(*ranges, "memory", confidence, [exact.match], [])],
    )


class _Writer:
    """Writes a text with each sentence's hypothesis of one rank, and gathers the faults, placed in the source."""

    def __init__(self, prepared: PreparedText, options: TextOptions, rank: int) -> None:
        self._prepared = prepared
        self._options = options
        self._rank = rank
        self._syntax = prepared.syntax
        self.faults: list[TranslationFault] = []
        self.lengths: dict[Passage, int] = {}  # how many fragments each passage has become

    def write(self, skeleton: Skeleton) -> list[Fragment]:
        """Return the fragments of a translated skeleton.

        If any unnumbered argument has moved, all are numbered, because a message cannot have both kinds.
        """
        fragments: list[Fragment] = []
        order: list[int] = []
        for part in skeleton:
            if isinstance(part, str):
                fragments.append(Fragment("code", part))
                order += range(len(order), len(order) + count_unnumbered(part, self._syntax))
            else:
                passage_fragments, passage_order = self._write_passage(self._prepared.passages[part])
                self.lengths[part] = len(passage_fragments)
                fragments += passage_fragments
                order += [len(order) + index for index in passage_order]
        return fragments if order == sorted(order) else number_arguments(fragments, order, self._syntax)

    def _write_markup(self, skeleton: Skeleton) -> str:
        return _joined(self.write(skeleton))

    def _write_passage(self, prepared: PreparedPassage) -> tuple[list[Fragment], list[int]]:
        """Return the fragments of a translated passage, and the order of its unnumbered arguments."""
        passage = prepared.passage
        hypotheses = [sentence.hypothesis(self._rank) for sentence in prepared.sentences]
        self._report(passage, [*prepared.faults, *(fault for hypothesis in hypotheses for fault in hypothesis.faults)])
        translated = [hypothesis for hypothesis in hypotheses if hypothesis.words]
        fragments = self._assembled(prepared, translated)
        order = argument_order(fragments, self._syntax)
        if order != sorted(order) and not allows_numbered_arguments(self._syntax):
            # The sentences have their arguments in order by now, so it is the tags that have moved them.
            self._report(passage, [TranslationFault("untranslated", 0, len(passage.text), passage.text)])
            return self._assembled(prepared, []), sorted(order)
        return fragments, order

    def _assembled(self, prepared: PreparedPassage, hypotheses: list[CheckedHypothesis]) -> list[Fragment]:
        """Return the passage with these hypotheses in it, escaped for its format. Without any, it is copied."""
        passage = prepared.passage
        if not hypotheses:
            return copy_items(passage.items, self._write_markup)
        fragments = assemble_passage(passage, hypotheses, self._write_markup, wrap=self._options.split == "auto")
        if prepared.escapes:
            fragments = [_escaped(fragment, prepared.escapes) for fragment in fragments]
        if prepared.accelerator:
            fragments = put_accelerator(fragments, prepared.accelerator)
        return passage.escape(fragments) if passage.escape else fragments

    def _report(self, passage: Passage, faults: list[TranslationFault]) -> None:
        """Add a passage's faults to `faults`, with their places in the whole source text."""
        for fault in faults:
            start, end = passage.source_range(fault.start, fault.end)
            subject = self._prepared.text[start:end] if OBJECT_CHAR in fault.subject else fault.subject
            self.faults.append(TranslationFault(fault.code, start, end, subject))


def _blocks(
    prepared: PreparedText, fragments: list[Fragment], lengths: dict[Passage, int], options: TextOptions
) -> Iterator[TranslatedPassage]:
    """Yield each block that has anything to translate, with its places in the text and the translation."""
    offsets = list(accumulate((len(fragment.text) for fragment in fragments), initial=0))
    last = 0
    for block, (start, end) in _split_into_blocks(prepared.skeleton):
        first, last = last, last + sum(1 if isinstance(part, str) else lengths[part] for part in block)
        passages = [prepared.passages[passage] for passage in passages_of(block) if passage in prepared.passages]
        if any(passage.sentences or passage.stored or passage.faults for passage in passages):
            terms = (term for passage in passages for sentence in passage.sentences for term in sentence.source.terms)
            yield TranslatedPassage(
                source=_without_outer_space(prepared.text[start:end], start),
                target=_without_outer_space(_joined(fragments[first:last]), offsets[first]),
                origin=_origin(passages),
                confidence=confidence_of(passages, options),
                matches=_best_matches(passages),
                terms=list(dict.fromkeys((term.source, term.target) for term in terms)),
            )


def _split_into_blocks(skeleton: Skeleton) -> Iterator[tuple[Skeleton, Range]]:
    """Yield each part of a skeleton alone, but those between two edges together. Passages come with their places."""
    parts = iter(skeleton)
    for part in parts:
        if isinstance(part, BlockEdge):
            block: Skeleton = [part]
            for within in parts:
                block.append(within)
                if isinstance(within, BlockEdge):
                    yield block, (part.position, within.position)
                    break
        elif isinstance(part, Passage) and part.items:
            yield [part], source_place(part.items)
        else:
            yield [part], (0, 0)


def _without_outer_space(text: str, start: int) -> Range:
    """Return the range of a text that begins at `start`, without the white space around it."""
    end = start + len(text.rstrip())
    return min(start + len(text) - len(text.lstrip()), end), end


def _origin(passages: list[PreparedPassage]) -> Origin:
    is_all_stored = not any(passage.sentences or passage.faults for passage in passages)
    return "memory" if is_all_stored and any(passage.stored for passage in passages) else "model"


def _best_matches(passages: list[PreparedPassage]) -> list[Match]:
    """Return the passages' most similar matches, each entry once."""
    matches = sorted((match for passage in passages for match in passage.matches), key=lambda match: -match.similarity)
    distinct: dict[tuple[str, str], Match] = {}
    for match in matches:
        distinct.setdefault((match.source, match.target), match)
    return list(distinct.values())[:MAX_SHOWN]


def _escaped(fragment: Fragment, escapes: dict[str, str]) -> Fragment:
    if fragment.kind != "translation":
        return fragment
    return fragment._replace(text="".join(escapes.get(character, character) for character in fragment.text))


def _joined(fragments: list[Fragment]) -> str:
    return "".join(fragment.text for fragment in fragments)


def _score(sentences: list[Sentence], rank: int) -> float:
    """Return the mean score of the sentences' hypotheses of this rank, weighted by their tokens."""
    hypotheses = [sentence.hypothesis(rank).token_hypothesis for sentence in sentences]
    tokens = sum(len(hypothesis.ids) for hypothesis in hypotheses)
    return math.fsum(hypothesis.score * len(hypothesis.ids) for hypothesis in hypotheses) / (tokens or 1)


def _alignments(fragments: list[Fragment]) -> Iterator[Alignment]:
    """Yield each word of the translation with its likeliest source word, by their places in the two texts."""
    position = 0
    for kind, text, source in fragments:
        if source and kind == "copy":
            for word in _NO_SPACE.finditer(text):
                in_source = min(source[0] + word.start(), source[1]), min(source[0] + word.end(), source[1])
                yield Alignment(source=in_source, target=(position + word.start(), position + word.end()))
        elif source and kind in {"translation", "code"}:
            yield Alignment(source=source, target=(position, position + len(text)))
        position += len(text)
