"""Finding a faultless hypothesis for each sentence: choose within the beam, or else search again.

All sentences go to the engine together. A further search has only those whose best hypothesis is still faulty, so
clean text costs one search.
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
    """Searches for the translations of sentences, and again with a changed source for each that is faulty."""

    translator: Translator
    checker: HypothesisChecker
    options: SearchOptions
    is_autoregressive: bool  # if not, there is no beam, and each further hypothesis costs as much as the first
    check_cancelled: Callable[[], None]

    def run(self, sentences: Sequence[Sentence]) -> None:
        """Give each sentence at least one usable hypothesis, and at most `n_best`."""
        self._search([(sentence, sentence.source) for sentence in sentences])
        faulty = [sentence for sentence in sentences if sentence.hypotheses[0].penalty]
        # Each remedy gives a changed source to search with, or None if it does not apply to the best hypothesis.
        for remedy in (
            _without_sample_numbers,
            _with_lost_spans_protected,
            self._with_all_spans_protected,
            _with_terms_inline,
            _with_terms_protected,
        ):
            retries = [(sentence, remedy(sentence.hypotheses[0])) for sentence in faulty]
            self._search([(sentence, source) for sentence, source in retries if source])
        for sentence in sentences:
            usable = [hypothesis for hypothesis in sentence.hypotheses if hypothesis.is_usable]
            sentence.hypotheses = usable[: self.options.n_best]

    def _search(self, queries: list[tuple[Sentence, SourceSentence]]) -> None:
        """Translate the source of each query, and add the whole beam to the hypotheses of its sentence.

        A non-autoregressive model pays for each hypothesis. Unless the options say how many to make, it is first asked
        for only `n_best`, and for more only where the best of those is faulty.
        """
        options = self.options
        may_start_narrow = not (self.is_autoregressive or options.parallel or options.is_sampling)
        if may_start_narrow:
            self._search_n_best(options.n_best, queries)
            queries = [(sentence, source) for sentence, source in queries if sentence.hypotheses[0].penalty]
        self._search_n_best(options.width, queries)

    def _search_n_best(self, count: int, queries: list[tuple[Sentence, SourceSentence]]) -> None:
        """Add up to `count` hypotheses to each sentence. A source that comes twice is searched once."""
        if not queries:
            return
        inputs = list(dict.fromkeys(tuple(source.ids) for _, source in queries))
        max_lengths = [self.translator.max_output_length(len(ids)) for ids in inputs]
        options = self.options.model_copy(update={"n_best": count})
        outputs = self.translator.engine.search(list(map(list, inputs)), max_lengths, options)
        n_best_by_input = dict(zip(inputs, outputs, strict=True))
        for sentence, source in queries:
            self.check_cancelled()
            self._add_hypotheses(sentence, source, n_best_by_input[tuple(source.ids)])

    def _add_hypotheses(self, sentence: Sentence, source: SourceSentence, n_best: list[TokenHypothesis]) -> None:
        """Check a search's hypotheses, and rank them among the sentence's earlier ones by their penalty.

        Among equals, the earlier search and the likelier hypothesis come first.
        """
        distinct = {_spelling(hypothesis): hypothesis for hypothesis in sentence.hypotheses}
        num_faultless = 0
        for token_hypothesis in n_best:
            hypothesis = self.checker.check(token_hypothesis, source)
            spelling = _spelling(hypothesis)
            if spelling not in distinct or hypothesis.penalty < distinct[spelling].penalty:
                distinct[spelling] = hypothesis
                if not sentence.penalty(hypothesis):
                    num_faultless += 1
            if num_faultless == self.options.n_best:
                break
        # Ranking random draws by their full penalty would change their distribution.
        if self.options.is_sampling and not self.options.parallel:
            sentence.hypotheses = sorted(distinct.values(), key=_penalty_of_draw)
        else:
            sentence.hypotheses = sorted(distinct.values(), key=sentence.penalty)

    def _with_all_spans_protected(self, best: CheckedHypothesis) -> SourceSentence | None:
        """Return the source with every span protected that could be lost, if the hypothesis has lost any."""
        return best.source.protecting(self.checker.vulnerable_spans(best.source)) if best.lost_spans else None


def _without_sample_numbers(best: CheckedHypothesis) -> SourceSentence | None:
    """Return the source with placeholder tokens in place of its sample numbers, if the hypothesis has dropped one.

    A sample number is a real number that the model reads in place of a plural's counter. It may come out as a word.
    """
    return best.source.without_sample_numbers() if any(span.sample for span in best.dropped_spans) else None


def _with_lost_spans_protected(best: CheckedHypothesis) -> SourceSentence | None:
    """Return the source with the spans protected that the hypothesis has lost, if there are any."""
    return best.source.protecting(best.lost_spans) if best.lost_spans else None


def _with_terms_inline(best: CheckedHypothesis) -> SourceSentence | None:
    """Return the source with the missing terms already translated in it, if that may help.

    A large model copies a word of the target language, and fits the sentence to it. A small one garbles it.
    """
    if not best.missing_terms or best.source.placeholders.reserved:
        return None
    return best.source.with_terms_inline(best.missing_terms)


def _with_terms_protected(best: CheckedHypothesis) -> SourceSentence | None:
    """Return the source with a placeholder token for each missing term, if there are any."""
    return best.source.protecting_terms(best.missing_terms) if best.missing_terms else None


def _spelling(hypothesis: CheckedHypothesis) -> tuple[object, ...]:
    """Return a key that two hypotheses share if they would be written alike."""
    return tuple([(word.space, word.text, word.span) for word in hypothesis.words])


def _penalty_of_draw(hypothesis: CheckedHypothesis) -> tuple[bool, int]:
    """Return the rank of a random draw, which only the hard constraints may change."""
    return not hypothesis.is_usable, len(hypothesis.missing_terms)
