"""How well a translation model does on pairs that it does not train on."""

import threading
from dataclasses import dataclass

import torch

from tolmach.ml.corpora.stored import Example
from tolmach.ml.events import Sample
from tolmach.ml.models.transformer import Transformer
from tolmach.ml.objectives.cross_entropy import CrossEntropy
from tolmach.ml.scoring.bleu import corpus_bleu
from tolmach.ml.search.options import SearchOptions
from tolmach.ml.serving.translator import Translator
from tolmach.ml.training.batches import PairBatches

NUM_SAMPLES = 5
_GREEDY = SearchOptions(beam_size=1)


@dataclass(frozen=True)
class Validation:
    metrics: dict[str, float]
    signature: str
    translations: list[Sample]

    def samples(self) -> list[Sample]:
        """The same few sentences at every validation, from all over the corpus."""
        return self.translations[:: max(1, len(self.translations) // NUM_SAMPLES)][:NUM_SAMPLES]


@dataclass(frozen=True)
class TranslationValidator:
    model: Transformer
    translator: Translator  # of the same model
    examples: list[Example]
    batches: PairBatches  # of the same examples

    @torch.no_grad()
    def __call__(self, stop: threading.Event) -> Validation | None:
        """The unsmoothed loss per token, and the BLEU of greedy translations; None once `stop` is set."""
        self.model.eval()
        objective = CrossEntropy(self.model, smoothing=0)
        total, count, outputs = 0.0, 0, [""] * len(self.examples)
        for group in self.batches.groups(0):
            if stop.is_set():
                return None
            loss = objective(self.batches.batch(group))
            total, count = total + loss.total.item(), count + loss.count
            found = self.translator.translate([self.examples[n].source for n in group], _GREEDY)
            for n, hypotheses in zip(group, found, strict=True):
                if hypotheses:  # weights that have overflowed find none; their loss tells the loop so
                    outputs[n] = hypotheses[0].text
        translations = [
            Sample(source=example.source, reference=example.target, output=output)
            for example, output in zip(self.examples, outputs, strict=True)
        ]
        bleu = corpus_bleu(outputs, [example.target for example in self.examples])
        return Validation({"loss": total / count, "bleu": bleu.value}, bleu.signature, translations)
