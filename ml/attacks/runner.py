"""Running each method of attack on a test corpus: perturb the sources, translate them, and measure the harm."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import get_args

import torch
from torch import Tensor, nn

from tolmach.ml.attacks.agents.attacker import Attacker
from tolmach.ml.attacks.agents.environment import roll_out
from tolmach.ml.attacks.agents.rephraser import ActionSpace, EmbeddingRollout, Rephraser
from tolmach.ml.attacks.evaluator import AttackEvaluator, SentenceOutcome
from tolmach.ml.attacks.perturbation import Perturbed, Perturber
from tolmach.ml.attacks.perturbers import PerturberFactory
from tolmach.ml.attacks.results import AttackCurvePoint, AttackFigures, AttackReport
from tolmach.ml.attacks.settings import (
    Candidates,
    GradientSearch,
    LetterNoise,
    Noise,
    NoiseKind,
    RandomSubstitution,
    SentenceNoise,
    Suite,
    TrainedAttacker,
)
from tolmach.ml.attacks.victim import Victim
from tolmach.ml.data.corpora.corpus import Example

_SENTENCES_PER_CHUNK = 250  # between reports of progress
_SENTENCES_PER_ROLLOUT = 50
_PASSES_OF_AN_AGENT = 3  # one of its own, and two for the baseline of an attacker


@dataclass(frozen=True)
class AttackRun:
    """A method's outcome for each test sentence, and the report that sums them up."""

    outcomes: list[SentenceOutcome]
    report: AttackReport


@dataclass(frozen=True)
class AttackRunner:
    """Attacks one victim on the evaluator's test corpus, by any method."""

    victim: Victim
    perturbers: PerturberFactory
    evaluator: AttackEvaluator
    seed: int
    count_done: Callable[[int], None]  # is told of sentences that have been attacked and translated
    serve: Callable[[Sequence[str]], list[str]]  # translates as the endpoint does, where the victim is the raw model

    def run_edits(self, method: RandomSubstitution | GradientSearch) -> AttackRun:
        """Attack with random substitutions or with the gradient search, at one strength."""
        return self._finish(self._attack(method.kind, self.perturbers.perturber(method)))

    def run_replay(self, perturbed: list[Perturbed]) -> AttackRun:
        """Attack with the sources that an earlier job has made."""
        return self._finish(self._translate_perturbed("replay", perturbed))

    def run_noise(self, method: Noise) -> AttackRun:
        """Attack the whole corpus with each kind of noise. In the headline, the sentences take the kinds in turn."""
        by_kind = self._attack_with_each_kind(method)
        names = [_noise_name(kinds) for kinds in method.combinations()]
        mixed = [by_kind[names[position % len(names)]][position] for position in range(len(self._examples))]
        return self._finish(mixed, by_kind=self._figures_by_kind(by_kind))

    def run_suite(self, method: Suite) -> AttackRun:
        """Attack with noise, random edits and the gradient, at each strength. Report each sentence's worst case."""
        budgets = sorted(set(method.max_edits))
        attacks: list[list[SentenceOutcome]] = []
        curve: list[AttackCurvePoint] = []

        def add(outcomes: list[SentenceOutcome], **strength: float) -> None:
            attacks.append(outcomes)
            figures = dict(self.evaluator.figures(outcomes))
            curve.append(AttackCurvePoint.model_validate({**figures, "method": outcomes[0].attack, **strength}))

        for rate in sorted(set(method.rates)):
            add(self._attack_with_noise("noise", Noise(kinds=list(get_args(LetterNoise)), rate=rate)), rate=rate)
        for budget in budgets:
            perturber = self.perturbers.perturber(RandomSubstitution(max_edits=budget))
            add(self._attack("random", perturber), max_edits=budget)
        # One search serves all budgets, because each goes on from the last.
        search = self.perturbers.gradient_perturber(GradientSearch(max_edits=budgets[-1], verify=method.verify))
        by_budget = search.perturb_by_budget(self._examples)
        for budget in budgets:
            add(self._translate_perturbed("gradient", by_budget[budget]), max_edits=budget)
        by_kind = self._attack_with_each_kind(Noise(kinds=list(get_args(SentenceNoise))))

        worst = [
            _worst_case([outcomes[position] for outcomes in attacks], searched.queries)
            for position, searched in enumerate(by_budget[-1])
        ]
        return self._finish(worst, by_kind=self._figures_by_kind(by_kind), curve=curve)

    def run_attacker(self, attacker: Attacker) -> AttackRun:
        """Attack with a trained attacker. Its baseline is the more harmful of two random attacks at its edit rate."""
        outcomes = self._attack(attacker.method.kind, self.perturbers.perturber(attacker))
        rate = self.evaluator.edit_rate(outcomes)
        baselines = []
        for candidates in (Candidates(neighbours="close"), Candidates(neighbours="all")):
            perturber = self.perturbers.perturber(RandomSubstitution(rate=rate, candidates=candidates))
            baselines.append(self._attack("random", perturber))
        baseline = min(baselines, key=lambda random_outcomes: self.evaluator.figures(random_outcomes).attacked["bleu"])
        comparison = self.evaluator.compare_with_baseline(outcomes, baseline)
        return self._finish(outcomes, goal=attacker.method.goal, baseline=comparison)

    def run_rephraser(self, rephraser: Rephraser) -> AttackRun:
        """Attack with a trained rephraser. Its baseline shifts the same tokens equally far, in random directions."""
        near_vocabulary = self.perturbers.near_vocabulary
        space = ActionSpace.build(self.perturbers.network.source_embedding_matrix(), near_vocabulary, rephraser.method)
        generator = torch.Generator(space.embeddings.device).manual_seed(self.seed)
        perturbed, outputs, random_outputs = [], [], []
        shift_lengths: list[float] = []
        for start in range(0, len(self._examples), _SENTENCES_PER_CHUNK):
            texts = [example.source for example in self._examples[start : start + _SENTENCES_PER_CHUNK]]
            shifts = self._rephraser_shifts(rephraser, space, texts)
            random_shifts = [_in_random_directions(shift, generator) for shift in shifts]
            outputs += self.victim.translate_shifted(texts, shifts)
            random_outputs += self.victim.translate_shifted(texts, random_shifts)
            self.count_done(_PASSES_OF_AN_AGENT * len(texts))
            for shift in shifts:
                lengths = shift.norm(dim=1)  # [source]
                perturbed.append(Perturbed(None, int(lengths.count_nonzero())))
                shift_lengths += lengths[lengths > 0].tolist()
        outcomes = self.evaluator.outcomes(rephraser.method.kind, perturbed, outputs)
        baseline = self.evaluator.outcomes("random_vectors", perturbed, random_outputs)
        return self._finish(
            outcomes,
            goal=rephraser.method.goal,
            mean_shift=sum(shift_lengths) / max(len(shift_lengths), 1) / near_vocabulary.radius,
            baseline=self.evaluator.compare_with_baseline(outcomes, baseline),
        )

    @property
    def _examples(self) -> Sequence[Example]:
        return self.evaluator.examples

    def _finish(self, outcomes: list[SentenceOutcome], **method_fields: object) -> AttackRun:
        """Report on the outcomes, with the fields of `AttackReport` that only this method has."""
        return AttackRun(outcomes, self.evaluator.report(outcomes).model_copy(update=method_fields))

    def _attack(self, name: str, perturber: Perturber) -> list[SentenceOutcome]:
        """Perturb, translate and measure the whole corpus."""
        perturbed, outputs = [], []
        for start in range(0, len(self._examples), _SENTENCES_PER_CHUNK):
            chunk = perturber(self._examples[start : start + _SENTENCES_PER_CHUNK], self.seed)
            perturbed += chunk
            outputs += self.victim.translate([source.text or "" for source in chunk])
            self.count_done(len(chunk))
        return self.evaluator.outcomes(name, perturbed, outputs)

    def _translate_perturbed(self, name: str, perturbed: list[Perturbed]) -> list[SentenceOutcome]:
        """Translate and measure sources that have been perturbed already."""
        outputs = self.victim.translate([source.text or "" for source in perturbed])
        self.count_done(len(outputs))
        return self.evaluator.outcomes(name, perturbed, outputs)

    def _attack_with_noise(self, name: str, noise: Noise) -> list[SentenceOutcome]:
        """Attack with noise. That is what real input suffers, so it is also translated as real input is."""
        outcomes = self._attack(name, self.perturbers.perturber(noise))
        served = self.serve([outcome.perturbed.text or "" for outcome in outcomes])
        return [replace(outcome, served_output=text) for outcome, text in zip(outcomes, served, strict=True)]

    def _attack_with_each_kind(self, method: Noise) -> dict[str, list[SentenceOutcome]]:
        """Attack the whole corpus once for each distinct entry of `method.kinds`, and return the outcomes by name."""
        by_kind = {}
        for kinds in dict.fromkeys(method.combinations()):
            name = _noise_name(kinds)
            by_kind[name] = self._attack_with_noise(name, method.model_copy(update={"kinds": [list(kinds)]}))
        return by_kind

    def _figures_by_kind(self, by_kind: dict[str, list[SentenceOutcome]]) -> dict[str, AttackFigures]:
        return {name: self.evaluator.figures(outcomes) for name, outcomes in by_kind.items()}

    def _rephraser_shifts(self, rephraser: Rephraser, space: ActionSpace, texts: list[str]) -> list[Tensor]:
        """Return what the rephraser adds to each text's embeddings, [source, width]."""
        shifts = []
        for start in range(0, len(texts), _SENTENCES_PER_ROLLOUT):
            sentences = [
                self.perturbers.subwords.tokenize(text) for text in texts[start : start + _SENTENCES_PER_ROLLOUT]
            ]
            rollout = EmbeddingRollout(rephraser, space, sentences)
            roll_out(rollout)
            shifts += [rollout.shift(row) for row in range(len(sentences))]
            self.victim.heartbeat()
        return shifts


def count_passes(method: object) -> int:
    """Count how often `AttackRunner` goes through the corpus for a method that does not learn."""
    if isinstance(method, TrainedAttacker):
        return _PASSES_OF_AN_AGENT
    if isinstance(method, Suite):
        return len(set(method.rates)) + 2 * len(set(method.max_edits)) + len(get_args(SentenceNoise))
    return len(set(method.combinations())) if isinstance(method, Noise) else 1


def _noise_name(kinds: Sequence[NoiseKind]) -> str:
    return "+".join(kinds)


def _worst_case(outcomes: list[SentenceOutcome], search_queries: int) -> SentenceOutcome:
    """Return the most severe of a sentence's outcomes, charged with the queries that it took to find them all."""
    worst = max(outcomes, key=lambda outcome: outcome.severity)
    perturbed = replace(worst.perturbed, queries=search_queries + len(outcomes) - 1)
    return replace(worst, perturbed=perturbed, served_output=None)  # it was chosen by its raw output


def _in_random_directions(shift: Tensor, generator: torch.Generator) -> Tensor:
    """Return a shift, [source, width], whose rows have the lengths of this one's and point anywhere."""
    directions = nn.functional.normalize(torch.empty_like(shift).normal_(generator=generator))
    lengths: Tensor = shift.norm(dim=1, keepdim=True)
    return directions * lengths
