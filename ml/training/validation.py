"""How well a translation model does on pairs that it does not train on."""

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
    def __call__(self) -> Validation:
        """The unsmoothed loss per token, and the BLEU of greedy translations."""
        self.model.eval()
        losses = list(map(CrossEntropy(self.model, smoothing=0), self.batches))
        loss = sum(loss.total.item() for loss in losses) / sum(loss.count for loss in losses)
        found = self.translator.translate([example.source for example in self.examples], _GREEDY)
        translations = [
            # Weights that have overflowed find nothing; their loss tells the loop so.
            Sample(source=example.source, reference=example.target, output=best[0].text if best else "")
            for example, best in zip(self.examples, found, strict=True)
        ]
        bleu = corpus_bleu([t.output for t in translations], [t.reference for t in translations])
        return Validation({"loss": loss, "bleu": bleu.value}, bleu.signature, translations)
