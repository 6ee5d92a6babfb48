"""Small networks of every family, in float64 and without dropout, and batches for them."""

import torch

from tests.support import forms
from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.data.tokenizers.special_ids import LANGUAGES
from tolmach.ml.data.tokenizers.tokenizer import learn_tokenizer
from tolmach.ml.inference.pytorch_engine import PyTorchEngine
from tolmach.ml.inference.translator import Translator
from tolmach.ml.tasks.train.recipe import TrainRecipe
from tolmach.ml.training.objectives.risk import Risk
from tolmach.ml.training.objectives.settings import RiskSettings

EXAMPLES = {language: list(forms.examples(language, 3)) for language in forms.ENDINGS}
TRANSFORMER = {"width": 16, "num_heads": 2, "feed_forward_width": 24, "num_decoder_layers": 2}
RECURRENT = {"family": "recurrent", "width": 16, "embedding_width": 12, "num_decoder_layers": 2}


class Toy:
    """A network with random weights, its recipe and tokenizer, and a batch of all the examples."""

    def __init__(self, model=TRANSFORMER, fields=False, multilingual=None, seed=0, **objective):
        directions = [{"source": language, "target": language} for language in EXAMPLES]
        recipe = TrainRecipe(
            kind="train",
            name="m",
            data={"train": "forms", "fields": ["tags"] * fields},
            tokenizer={"target": "character"} if model.get("family", "").endswith("_lm") else {"source": "character"},
            model=model | {"dropout": 0} | ({"combine": model.get("combine", "gate")} if fields else {}),
            multilingual=None if multilingual is None else multilingual | {"directions": directions},
            objective=objective,
        )
        self.recipe = recipe = recipe.model_copy(update={"model": recipe.model.filled()})
        levels = recipe.tokenizer.model_copy(update={"source": recipe.tokenizer.target or recipe.tokenizer.source})
        everything = [example for examples in EXAMPLES.values() for example in examples]
        self.tokenizer = tokenizer = learn_tokenizer(levels, everything, recipe.data.fields, 512)
        torch.manual_seed(seed)
        self.model = recipe.checkpoint_config().build_network(tokenizer).double().eval()
        with torch.no_grad():  # fresh weights give nearly even outputs, in which a fault could hide
            for weight in self.model.parameters():
                weight.add_(0.3 * torch.randn_like(weight))
        self.pairs = [
            (
                [LANGUAGES[number]] * bool(recipe.multilingual) + tokenizer.encode(example.source, example.fields),
                tokenizer.encode_target(example.target),
            )
            for number, examples in enumerate(EXAMPLES.values())
            for example in examples
        ]
        self.batch = PairBatch.of(self.pairs)

    def gradient(self, total):
        """Return the gradient of a loss with respect to all weights, as one vector."""
        gradients = torch.autograd.grad(total, list(self.model.parameters()), materialize_grads=True)
        return torch.cat([gradient.to_dense().flatten() for gradient in gradients])


def risk_of(toy, **settings):
    """Return the term of minimum risk training for the toy's network."""
    translator = Translator(PyTorchEngine(toy.model, toy.tokenizer), toy.tokenizer, 1)
    return Risk(RiskSettings(**{"num_candidates": 4} | settings), translator, ["13a"], seed=1)
