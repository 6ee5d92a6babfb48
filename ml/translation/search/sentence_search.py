"""Finding a faultless hypothesis for each sentence: choose within the beam, or else search again.

All sentences go to the engine together. A further search has only those whose best hypothesis is still faulty, so
clean text costs one search.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tolmach.ml.inference.guides import Guide
from tolmach.ml.inference.options import SearchOptions, TokenHypothesis
from tolmach.ml.inference.translator import Engine, Translator
from tolmach.ml.translation.hints import Hint, with_hints
from tolmach.ml.translation.output.alignment import AttentionFunction, align_words
from tolmach.ml.translation.search.checks import HypothesisChecker
from tolmach.ml.translation.search.hypotheses import CheckedHypothesis, Sentence
from tolmach.ml.translation.search.term_guides import MIN_BEAM_SIZE, has_gone_astray, term_guide
from tolmach.ml.translation.sentences.source_sentence import SourceSentence

# Gives a changed source to search with, or None if it does not apply to the best hypothesis.
_Remedy = Callable[[CheckedHypothesis], SourceSentence | None]


class _Query(NamedTuple):
    """One search for a sentence."""

    sentence: Sentence
    source: SourceSentence  # which a remedy may have changed
    guide: Guide


@dataclass
class SentenceSearch:
    """Searches for the translations of sentences, and again with a guide or a changed source for each faulty one."""

    translator: Translator
    checker: HypothesisChecker
    options: SearchOptions
    is_autoregressive: bool  # if not, there is no beam, and each further hypothesis costs as much as the first
    check_cancelled: Callable[[], None]
    steerable_engine: Callable[[], Engine] | None = None  # loads the engine that follows guides, if there is one
    hints: Collection[Hint] = ()  # that the model has learned to read
    attention: AttentionFunction | None = None  # shows whether a steered search has put its terms in their places

    def run(self, sentences: Sequence[Sentence]) -> None:
        """Give each sentence at least one usable hypothesis, and at most `n_best`."""
        self._search([_Query(sentence, sentence.source, Guide(sentence.pairs)) for sentence in sentences])
        faulty = [sentence for sentence in sentences if sentence.hypotheses[0].penalty]
        self._apply_remedies(
            faulty, _without_sample_numbers, _with_lost_spans_protected, self._with_all_spans_protected
        )
        self._steer_towards_terms(faulty)
        self._apply_remedies(faulty, _with_terms_protected)
        for sentence in sentences:
            usable = [hypothesis for hypothesis in sentence.hypotheses if hypothesis.is_usable]
            sentence.hypotheses = usable[: self.options.n_best]

    def _apply_remedies(self, sentences: Sequence[Sentence], *remedies: _Remedy) -> None:
        """Search again with each remedy in turn, for the sentences that it applies to."""
        for remedy in remedies:
            retries = [(sentence, remedy(sentence.hypotheses[0])) for sentence in sentences]
            self._search([_Query(sentence, source, Guide(sentence.pairs)) for sentence, source in retries if source])

    def _steer_towards_terms(self, sentences: Sequence[Sentence]) -> None:
        """Search again for each sentence that lacks a term or has a forbidden one, with a guide to its terms."""
        if self.steerable_engine is None or self.options.is_sampling:
            return
        queries = []
        for sentence in sentences:
            best = sentence.hypotheses[0]
            if best.penalty and (guide := term_guide(best.source, best, self.checker.target_language)):
                queries.append(_Query(sentence, best.source, replace(guide, pairs=sentence.pairs)))
        if not queries:
            return
        width = max(self.options.beam_size, MIN_BEAM_SIZE)
        options = self.options.model_copy(update={"beam_size": width, "n_best": width})
        earlier = {query.sentence: query.sentence.hypotheses for query in queries}
        self._search_on(self.steerable_engine(), queries, options, num_wanted=width)
        self._drop_strays(earlier)

    def _drop_strays(self, earlier: dict[Sentence, list[CheckedHypothesis]]) -> None:
        """Drop the steered hypotheses that have gone astray, until each sentence's n best are sound.

        `earlier` has each sentence's hypotheses from before the steered search.
        """
        if self.attention is None:
            return
        sound = {id(hypothesis) for hypotheses in earlier.values() for hypothesis in hypotheses}
        while doubtful := [
            (sentence, hypothesis)
            for sentence in earlier
            for hypothesis in sentence.hypotheses[: self.options.n_best]
            if id(hypothesis) not in sound
        ]:
            align_words([hypothesis for _, hypothesis in doubtful], self.attention, self.check_cancelled)
            for sentence, hypothesis in doubtful:
                if has_gone_astray(hypothesis, earlier[sentence][0], self.checker.target_language):
                    others = [other for other in sentence.hypotheses if other is not hypothesis]
                    sentence.hypotheses = others or earlier[sentence]
                else:
                    sound.add(id(hypothesis))

    def _search(self, queries: list[_Query]) -> None:
        """Translate the source of each query, and add the whole beam to the hypotheses of its sentence.

        A non-autoregressive model pays for each hypothesis. Unless the options say how many to make, it is first asked
        for only `n_best`, and for more only where the best of those is faulty.
        """
        options = self.options
        may_start_narrow = not (self.is_autoregressive or options.parallel or options.is_sampling)
        if may_start_narrow:
            self._search_n_best(options.n_best, queries)
            queries = [query for query in queries if query.sentence.hypotheses[0].penalty]
        self._search_n_best(options.width, queries)

    def _search_n_best(self, count: int, queries: list[_Query]) -> None:
        """Add up to `count` hypotheses to each sentence. Only those that have a guide leave the fast engine."""
        options = self.options.model_copy(update={"n_best": count})
        if self.steerable_engine is None:
            queries = [query._replace(guide=Guide()) for query in queries]
        elif steered := [query for query in queries if query.guide]:
            self._search_on(self.steerable_engine(), steered, options, self.options.n_best)
        if plain := [query for query in queries if not query.guide]:
            self._search_on(self.translator.engine, plain, options, self.options.n_best)

    def _search_on(self, engine: Engine, queries: list[_Query], options: SearchOptions, num_wanted: int) -> None:
        """Have one engine search for the queries. An input that comes twice is searched once.

        The hypotheses of each are checked until `num_wanted` are faultless.
        """
        inputs = [(self._input_ids(query), query.guide) for query in queries]
        max_lengths = {
            model_input: self.translator.max_output_length(len(query.source.ids))
            for model_input, query in zip(inputs, queries, strict=True)
        }
        sources, guides = [list(ids) for ids, _ in max_lengths], [guide for _, guide in max_lengths]
        outputs = engine.search(sources, list(max_lengths.values()), options, guides)
        n_best_by_input = dict(zip(max_lengths, outputs, strict=True))
        for model_input, (sentence, source, _) in zip(inputs, queries, strict=True):
            self.check_cancelled()
            self._add_hypotheses(sentence, source, n_best_by_input[model_input], num_wanted)

    def _input_ids(self, query: _Query) -> tuple[int, ...]:
        """Return what the model reads for a query: its source, and then any hints."""
        sentence, source, _ = query
        if not self.hints:
            return tuple(source.ids)
        match, similarity = (sentence.pairs[0].target, sentence.pairs[0].similarity) if sentence.pairs else ((), 0)
        terms = [term.target for term in source.terms if term not in source.forced_terms]
        tokenizer = self.translator.tokenizer
        return tuple(with_hints(tokenizer, source.ids, self.hints, match, terms, sentence.context, similarity))

    def _add_hypotheses(
        self, sentence: Sentence, source: SourceSentence, n_best: list[TokenHypothesis], num_wanted: int
    ) -> None:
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
            if num_faultless == num_wanted:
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


def _with_terms_protected(best: CheckedHypothesis) -> SourceSentence | None:
    """Return the source with a placeholder token for each missing term that is a whole word, if there are any.

    This is the last resort, because the term then cannot be inflected.
    """
    terms = [term for term in best.missing_terms if not term.is_in_compound]
    return best.source.protecting_terms(terms) if terms else None


def _spelling(hypothesis: CheckedHypothesis) -> tuple[object, ...]:
    """Return a key that two hypotheses share if they would be written alike."""
    return tuple([(word.space, word.text, word.span) for word in hypothesis.words])


def _penalty_of_draw(hypothesis: CheckedHypothesis) -> tuple[bool, int]:
    """Return the rank of a random draw, which only the hard constraints may change."""
    return not hypothesis.is_usable, len(hypothesis.missing_terms) + len(hypothesis.forbidden_terms)
