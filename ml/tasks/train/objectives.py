"""From a recipe's `objective` to what the trainer minimises."""

from typing import Any

import torch
from torch import Tensor

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.data.batches.encoded import EncodedCorpus
from tolmach.ml.families.checkpoint import ModelCheckpoint, load_network
from tolmach.ml.inference.translator import Translator
from tolmach.ml.metrics.sacrebleu_metrics import choose_bleu_tokenizer
from tolmach.ml.nn.network import AutoregressiveNetwork, autoregressive
from tolmach.ml.tasks.plan import Plan
from tolmach.ml.tasks.train.preparation import Prepared
from tolmach.ml.training.objectives.distillation import Distillation, OnlineDistillation
from tolmach.ml.training.objectives.language import LanguageLoss
from tolmach.ml.training.objectives.likelihood import Likelihood, Smoothing
from tolmach.ml.training.objectives.risk import Risk
from tolmach.ml.training.objectives.settings import FenchelYoung
from tolmach.ml.training.objectives.terms import LossTerm, WeightedSum


def make_objective(
    prepared: Prepared[Any], plan: Plan, model: AutoregressiveNetwork, translator: Translator, corpus: EncodedCorpus
) -> WeightedSum:
    recipe, wanted, others = prepared.recipe, prepared.recipe.objective, list[LossTerm]()
    if wanted.distillation:
        teacher = autoregressive(load_network(ModelCheckpoint(plan.checkpoints[wanted.distillation.teacher])))
        others.append(Distillation(teacher.to(next(model.parameters()).device), wanted.distillation))
    if wanted.online_distillation:
        others.append(OnlineDistillation(model, wanted.online_distillation, recipe.checkpoints.keep_best))
    if wanted.risk:
        several = recipe.multilingual
        targets = {several and several.token(own): own.target for own in prepared.scope.directions}  # by language
        bleu_tokenizers = [choose_bleu_tokenizer(own, recipe.validation.bleu_tokenizer) for own in targets.values()]
        others.append(Risk(wanted.risk, translator, bleu_tokenizers, recipe.training.seed))
    if wanted.language:
        others.append(LanguageLoss(resolved_value(model.output.language_head), wanted.language.weight))
    smoothing = Smoothing(
        resolved_value(recipe.training.label_smoothing), _spread(prepared, corpus), wanted.smoothing.kind == "szegedy"
    )
    return WeightedSum(
        model,
        Likelihood(wanted.alpha, smoothing, resolved_value(wanted.likelihood).weight),
        others,
        sentence_means=recipe.training.normalization == "sentence_means",
        masked=bool(recipe.multilingual and recipe.multilingual.mask_training),
    )


def _spread(prepared: Prepared[Any], corpus: EncodedCorpus) -> Tensor | None:
    tokenizer, size = prepared.tokenizer, len(prepared.tokenizer.target_pieces)
    if prepared.recipe.objective.smoothing == FenchelYoung(distribution="unigram"):
        return torch.tensor(corpus.target_counts(range(len(corpus)), size))
    if tokenizer.writes_subwords:
        return None
    # Among a few dozen characters or symbols, the reserved ids would take most of it.
    return torch.ones(size).index_fill_(0, torch.tensor(tokenizer.banned_ids), 0)
