"""Each method on a test corpus: its outcome for every sentence, and whatever else it has to tell."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import torch
from torch import Tensor, nn

from tolmach.ml.attacks.agents.attacker import Attacker
from tolmach.ml.attacks.agents.environment import roll_out
from tolmach.ml.attacks.agents.rephraser import ActionSpace, EmbeddingRollout, Rephraser
from tolmach.ml.attacks.evaluator import AttackEvaluator, SentenceOutcome
from tolmach.ml.attacks.perturbation import Perturbed, Perturber
from tolmach.ml.attacks.perturbers import PerturberFactory
from tolmach.ml.attacks.settings import (
    Candidates,
    GradientSearch,
    LetterNoise,
    Noise,
    RandomSubstitution,
    Suite,
    TrainedAttacker,
)
from tolmach.ml.attacks.victim import Victim
from tolmach.ml.data.corpora.corpus import Example

_CHUNK = 250  # sentences between reports of progress


@dataclass(frozen=True)
class AttackRun:
    outcomes: list[SentenceOutcome]
    more: dict[str, Any] = field(default_factory=dict)  # for the job's result


@dataclass(frozen=True)
class AttackRunner:
    victim: Victim
    toolkit: PerturberFactory
    assessor: AttackEvaluator
    seed: int
    tally: Callable[[int], None]  # of sentences that have been attacked and translated
    serve: Callable[[Sequence[str]], list[str]]  # translates as the endpoint does, where the victim is raw

    def single(self, method: RandomSubstitution | GradientSearch) -> AttackRun:
        return AttackRun(self._run(method.kind, self.toolkit.perturber(method)))

    def replay(self, perturbed: list[Perturbed]) -> AttackRun:
        return AttackRun(self._translated("replay", perturbed))

    def noise(self, method: Noise) -> AttackRun:
        """Each kind on the whole corpus. In the headline figures, the sentences take the kinds in turn."""
        names = ["+".join(turn) for turn in method.turns()]
        by_kind = {
            name: self._run_noise(name, method.model_copy(update={"kinds": [turn]}))
            for name, turn in dict(zip(names, method.kinds, strict=True)).items()
        }
        mixed = [by_kind[names[n % len(names)]][n] for n in range(len(self._examples))]
        return AttackRun(mixed, {"by_kind": {kind: self.assessor.figures(own) for kind, own in by_kind.items()}})

    def suite(self, method: Suite) -> AttackRun:
        """In the headline figures, each sentence has the attack that did most against the least change."""
        budgets, letters = sorted(set(method.max_edits)), list(get_args(LetterNoise))
        runs: list[tuple[dict[str, object], list[SentenceOutcome]]] = []
        for rate in sorted(set(method.rates)):
            runs.append(({"method": "noise", "rate": rate}, self._run_noise("noise", Noise(kinds=letters, rate=rate))))
        for edits in budgets:
            random = self.toolkit.perturber(RandomSubstitution(max_edits=edits))
            runs.append(({"method": "random", "max_edits": edits}, self._run("random", random)))
        # One search serves all budgets, because each goes on from the last.
        search = self.toolkit.gradient(GradientSearch(max_edits=budgets[-1], verify=method.verify))
        searched = search.by_budget(self._examples)
        runs += [({"method": "gradient", "max_edits": m}, self._translated("gradient", searched[m])) for m in budgets]
        whole = self.noise(Noise(kinds=[kind for kind in Noise().kinds if kind not in letters]))
        worst = []
        for own, last in zip(zip(*(outcomes for _, outcomes in runs), strict=True), searched[-1], strict=True):
            chosen = max(own, key=lambda outcome: outcome.severity)
            perturbed = replace(chosen.perturbed, queries=last.queries + len(own) - 1)
            worst.append(replace(chosen, perturbed=perturbed, served_output=None))  # it was chosen by its raw output
        return AttackRun(worst, whole.more | {"curve": [label | self.assessor.figures(own) for label, own in runs]})

    def attacker(self, attacker: Attacker) -> AttackRun:
        """Beside `random` at the edit rate that the attacker has chosen, with whichever neighbours do more harm."""
        outcomes = self._run(attacker.method.kind, self.toolkit.perturber(attacker))
        rate = sum(outcome.perturbed.edits for outcome in outcomes) / max(self.assessor.tokens, 1)
        methods = [RandomSubstitution(rate=rate, candidates=Candidates(neighbours=some)) for some in ("close", "all")]
        baselines = [self._run("random", self.toolkit.perturber(method)) for method in methods]
        baseline = min(baselines, key=lambda own: self.assessor.figures(own)["attacked"]["bleu"])
        return AttackRun(outcomes, {"goal": attacker.method.goal, "baseline": self._against(outcomes, baseline)})

    def rephraser(self, rephraser: Rephraser) -> AttackRun:
        """Beside random vectors, each at the same token and of the same length as the agent's."""
        space = ActionSpace.of(self.toolkit.network.source_embedding_matrix(), self.toolkit.near, rephraser.method)
        generator = torch.Generator(space.rows.device).manual_seed(self.seed)
        perturbed, lengths, outputs, random_outputs = [], [], [], []
        for start in range(0, len(self._examples), _CHUNK):
            texts = [example.source for example in self._examples[start : start + _CHUNK]]
            shifts = self._shifts(rephraser, space, texts)
            norms = [shift.norm(dim=1, keepdim=True) for shift in shifts]  # each [source, 1]
            noise = [torch.empty_like(shift).normal_(generator=generator) for shift in shifts]
            matched = [nn.functional.normalize(own) * norm for own, norm in zip(noise, norms, strict=True)]
            outputs += self.victim.translate_shifted(texts, shifts)
            random_outputs += self.victim.translate_shifted(texts, matched)
            self.tally(3 * len(texts))  # see `count_passes`
            perturbed += [Perturbed(None, int(norm.count_nonzero())) for norm in norms]
            lengths += [length for norm in norms for length in norm[norm > 0].tolist()]
        outcomes = self.assessor.outcomes(rephraser.method.kind, perturbed, outputs)
        baseline = self.assessor.outcomes("random_vectors", perturbed, random_outputs)
        more = {
            "goal": rephraser.method.goal,
            "mean_shift": sum(lengths) / max(len(lengths), 1) / self.toolkit.near.radius,
        }
        return AttackRun(outcomes, more | {"baseline": self._against(outcomes, baseline)})

    @property
    def _examples(self) -> Sequence[Example]:
        return self.assessor.examples

    def _shifts(self, rephraser: Rephraser, space: ActionSpace, texts: list[str]) -> list[Tensor]:
        shifts: list[Tensor] = []
        for start in range(0, len(texts), 50):
            walk = EmbeddingRollout(rephraser, space, list(map(self.toolkit.pieces.segment, texts[start : start + 50])))
            roll_out(walk)
            shifts += map(walk.shift, range(len(walk.places)))
            self.victim.heartbeat()
        return shifts

    def _run(self, attack: str, perturber: Perturber) -> list[SentenceOutcome]:
        perturbed, outputs = [], []
        for start in range(0, len(self._examples), _CHUNK):
            perturbed += (some := perturber(self._examples[start : start + _CHUNK], self.seed))
            outputs += self.victim.translate([changed.text or "" for changed in some])
            self.tally(len(some))
        return self.assessor.outcomes(attack, perturbed, outputs)

    def _run_noise(self, attack: str, noise: Noise) -> list[SentenceOutcome]:
        """Noise is what real input suffers, so it is also translated as real input is."""
        outcomes = self._run(attack, self.toolkit.perturber(noise))
        served = self.serve([outcome.perturbed.text or "" for outcome in outcomes])
        return [replace(outcome, served_output=text) for outcome, text in zip(outcomes, served, strict=True)]

    def _translated(self, attack: str, perturbed: list[Perturbed]) -> list[SentenceOutcome]:
        outputs = self.victim.translate([changed.text or "" for changed in perturbed])
        self.tally(len(outputs))
        return self.assessor.outcomes(attack, perturbed, outputs)

    def _against(self, outcomes: list[SentenceOutcome], baseline: list[SentenceOutcome]) -> dict[str, Any]:
        own, theirs = self.assessor.figures(outcomes), self.assessor.figures(baseline)
        losses = {
            metric: [figures["corpus_decrease"][metric] for figures in (own, theirs)] for metric in own["attacked"]
        }
        return {
            "method": baseline[0].attack,
            **theirs,
            "damage_ratio": {metric: ours / lost if lost > 0 else None for metric, (ours, lost) in losses.items()},
            "p_value": self.assessor.p_values(*([o.output for o in some] for some in (baseline, outcomes))),
        }


def count_passes(method: object) -> int:
    """How many times `AttackRunner` goes through the corpus for a method that does not learn."""
    if isinstance(method, TrainedAttacker):
        return 3  # its own, and two of its baseline
    if isinstance(method, Suite):
        whole_sentence_kinds = len(Noise().kinds) - len(get_args(LetterNoise))
        return len(set(method.rates)) + 2 * len(set(method.max_edits)) + whole_sentence_kinds
    return len(set(method.turns())) if isinstance(method, Noise) else 1
