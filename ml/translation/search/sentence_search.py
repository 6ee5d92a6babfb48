"""Finding a sound hypothesis for each sentence: choose within the beam, and search again where that is not enough.

All sentences go to the engine together. A further search has only those whose best hypothesis is still faulty, so
clean text costs one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tolmach.ml.inference.options import SearchOptions, TokenHypothesis
from tolmach.ml.inference.translator import Translator
from tolmach.ml.translation.search.checks import HypothesisChecker
from tolmach.ml.translation.search.hypotheses import CheckedHypothesis, Sentence
from tolmach.ml.translation.sentences.source_sentence import SourceSentence


@dataclass
class SentenceSearch:
    translator: Translator
    checker: HypothesisChecker
    options: SearchOptions
    has_beam: bool  # without one, each further candidate costs as much as the first
    check_cancelled: Callable[[], None]

    def run(self, sentences: Sequence[Sentence]) -> None:
        """Give each sentence at least one usable hypothesis, and at most `n_best`."""
        self._search([(sentence, sentence.source) for sentence in sentences])
        faulty = [sentence for sentence in sentences if sentence.hypotheses[0].penalty]
        for remedy in (
            _without_samples,
            _protecting_lost,
            self._protecting_all,
            _with_terms_inline,
            _protecting_terms,
        ):
            retries = [(sentence, remedy(sentence.hypotheses[0])) for sentence in faulty]
            self._search([(sentence, source) for sentence, source in retries if source])
        for sentence in sentences:
            usable = [hypothesis for hypothesis in sentence.hypotheses if hypothesis.is_usable]
            sentence.hypotheses = usable[: self.options.n_best]

    def _search(self, attempts: list[tuple[Sentence, SourceSentence]]) -> None:
        """Ask for the whole beam, so that there is a choice. Where that is not free, only after a faulty first try."""
        options = self.options
        if not (self.has_beam or options.parallel or options.samples):
            self._search_for(options.n_best, attempts)
            attempts = [(sentence, source) for sentence, source in attempts if sentence.hypotheses[0].penalty]
        self._search_for(options.width, attempts)

    def _search_for(self, count: int, attempts: list[tuple[Sentence, SourceSentence]]) -> None:
        """A sentence that comes twice is searched once."""
        if not attempts:
            return
        inputs = list(dict.fromkeys(tuple(source.ids) for _, source in attempts))
        bounds = [self.translator.max_output_length(len(ids)) for ids in inputs]
        options = self.options.model_copy(update={"n_best": count})
        outputs = self.translator.engine.search(list(map(list, inputs)), bounds, options)
        candidates = dict(zip(inputs, outputs, strict=True))
        for sentence, source in attempts:
            self.check_cancelled()
            self._add_hypotheses(sentence, source, candidates[tuple(source.ids)])

    def _add_hypotheses(self, sentence: Sentence, source: SourceSentence, candidates: list[TokenHypothesis]) -> None:
        """Rank by penalty, and among equals keep the earlier search and the likelier candidate first."""
        distinct = {_spelling(hypothesis): hypothesis for hypothesis in sentence.hypotheses}
        sound = 0
        for candidate in candidates:
            hypothesis = self.checker.check(candidate, source)
            spelling = _spelling(hypothesis)
            if spelling not in distinct or hypothesis.penalty < distinct[spelling].penalty:
                distinct[spelling] = hypothesis
                sound += not sentence.penalty(hypothesis)
            if sound == self.options.n_best:
                break
        if self.options.samples and not self.options.parallel:  # choosing among draws would change their distribution
            sentence.hypotheses = sorted(distinct.values(), key=_penalty_of_draw)
        else:
            sentence.hypotheses = sorted(distinct.values(), key=sentence.penalty)

    def _protecting_all(self, best: CheckedHypothesis) -> SourceSentence | None:
        """With all protected, nothing can be lost, whatever the model writes."""
        return best.source.protecting(self.checker.vulnerable_spans(best.source)) if best.lost else None


def _without_samples(best: CheckedHypothesis) -> SourceSentence | None:
    """The model may have spelt the sample number as a word."""
    return best.source.without_samples() if any(span.sample for span in best.dropped) else None


def _protecting_lost(best: CheckedHypothesis) -> SourceSentence | None:
    return best.source.protecting(best.lost) if best.lost else None


def _with_terms_inline(best: CheckedHypothesis) -> SourceSentence | None:
    """A large model copies a word of the target language, and fits the sentence to it. A small one garbles it."""
    if not best.missing_terms or best.source.placeholders.reserved:
        return None
    return best.source.with_terms_inline(best.missing_terms)


def _protecting_terms(best: CheckedHypothesis) -> SourceSentence | None:
    return best.source.protecting_terms(best.missing_terms) if best.missing_terms else None


def _spelling(hypothesis: CheckedHypothesis) -> tuple[object, ...]:
    return tuple([(word.space, word.text, word.span) for word in hypothesis.words])


def _penalty_of_draw(hypothesis: CheckedHypothesis) -> tuple[bool, int]:
    return not hypothesis.is_usable, len(hypothesis.missing_terms)
