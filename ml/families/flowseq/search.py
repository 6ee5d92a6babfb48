"""Decoding in parallel: lengths and noise in, and all tokens out at once."""

import math
from collections.abc import Sequence
from itertools import groupby, takewhile
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.data.tokenizers.special_ids import EOS, PAD
from tolmach.ml.families.flowseq.canvas import Canvas, Read, fill_with_eos
from tolmach.ml.inference.options import ParallelSearch, SearchOptions, TokenHypothesis
from tolmach.ml.inference.sampling import random_stream

if TYPE_CHECKING:
    from tolmach.ml.families.flowseq.network import FlowSeq


class _Draft(NamedTuple):
    sentence: int
    length: int
    log_probability: float  # of the length
    draw: int


def search_in_parallel(
    model: "FlowSeq",
    sources: list[list[int]],
    bounds: Sequence[int],
    options: SearchOptions,
    banned: Sequence[int],
    source_embeddings: Tensor | None = None,
) -> list[list[TokenHypothesis]]:
    """Under the method `noisy` they are ranked as under `argmax`, and a judge must rank them anew."""
    plan = options.parallel or ParallelSearch.model_validate(
        {"num_draws" if options.samples else "num_lengths": options.n_best}
    )
    weighs, device = plan.method == "importance_weighted", model.projection().device
    read = model.read(SequenceBatch.of(sources, device), source_embeddings)
    drafts = _drafts(model, read, plan.lengths, plan.num_draws)
    if not drafts:  # the weights have overflowed
        return [[] for _ in sources]
    own_streams = [random_stream(source, options.seed if options.samples else options.seed or 0) for source in sources]
    streams = [own_streams[draft.sentence] for draft in drafts]
    owners, lengths = torch.tensor([[draft.sentence, draft.length] for draft in drafts], device=device).T
    canvas = Canvas.of(lengths, read.select(owners))

    noise = draw_noise(model, streams, [draft.length for draft in drafts], 1)[0]
    temperatures = noise.new_tensor([0 if weighs and own.draw == 0 else options.temperature or 0 for own in drafts])
    latents, densities = model.prior.sample(noise * temperatures.repeat_interleave(lengths)[:, None], canvas)
    rows, of_tokens = _likeliest_tokens(model, latents, canvas, banned)
    outputs = [cut(row, plan.remove_repeats) for row in rows]
    ranks: list[tuple[float, ...]]
    if weighs:
        totals = log_likelihoods(model, canvas.source, outputs, streams, plan.num_samples)
        ranks = [(total / _filled_length(model, ids),) for total, ids in zip(totals, outputs, strict=True)]
    else:
        totals = [own + draft.log_probability for own, draft in zip(of_tokens, drafts, strict=True)]
        ranks = [(draft.log_probability, density) for draft, density in zip(drafts, densities.tolist(), strict=True)]

    found: list[list[TokenHypothesis]] = [[] for _ in sources]
    plain_draws = options.samples and options.parallel is None  # in the order drawn, and the same one may come twice
    for n in range(len(drafts)) if plain_draws else sorted(range(len(drafts)), key=ranks.__getitem__, reverse=True):
        own, ids = found[drafts[n].sentence], outputs[n][: bounds[drafts[n].sentence]]
        if plain_draws or all(ids != other.ids for other in own):
            own.append(TokenHypothesis(ids, totals[n] / options.length_divisor(len(ids))))
    return [own[: options.n_best] for own in found]


def _likeliest_tokens(
    model: "FlowSeq", latents: Tensor, canvas: Canvas, banned: Sequence[int]
) -> tuple[list[list[int]], list[float]]:
    """Each target's, and the sum of their log-probabilities."""
    logits = model.logits(model.decoder(latents, canvas))  # [positions, vocabulary]
    logits[:, list(banned)] = -torch.inf
    logits[:, EOS].masked_fill_(canvas.places == 0, -torch.inf)
    best, tokens = logits.max(1)
    return canvas.layout.unpack(tokens).tolist(), canvas.per_example(best - logits.logsumexp(1)).tolist()


def log_likelihoods(
    model: "FlowSeq", read: Read, targets: list[list[int]], streams: Sequence[np.random.Generator], num_samples: int
) -> list[float]:
    """Of each target, with its length: an estimate of log p(y | x) by importance sampling, too low on average."""
    ids = fill_with_eos(SequenceBatch.of(targets, read.states.device).ids, model.unit)
    canvas = Canvas(ids != PAD, read)
    lengths = canvas.real.sum(1)
    weights = model.importance_weights(
        canvas.layout.pack(ids), canvas, draw_noise(model, streams, lengths.tolist(), num_samples)
    )
    return (weights.logsumexp(0) - math.log(num_samples) - model.length.loss(read, lengths)).tolist()


def draw_noise(model: "FlowSeq", streams: Sequence[np.random.Generator], lengths: Sequence[int], count: int) -> Tensor:
    """[count, positions, latent width], each target's from its stream."""
    drawn = [
        stream.standard_normal((count, length, model.latent_width), np.float32)
        for stream, length in zip(streams, lengths, strict=True)
    ]
    return torch.from_numpy(np.concatenate(drawn, axis=1)).to(model.projection())


def _drafts(model: "FlowSeq", read: Read, num_lengths: int, num_draws: int) -> list[_Draft]:
    """For each sentence's likeliest lengths, as far as it has so many."""
    lengths, log_probabilities = model.length(read)
    best, classes = log_probabilities.topk(min(num_lengths, lengths.size(1)))
    return [
        _Draft(sentence, length, log_probability, draw)
        for sentence, rows in enumerate(zip(lengths.gather(1, classes).tolist(), best.tolist(), strict=True))
        for length, log_probability in zip(*rows, strict=True)
        if log_probability > -math.inf
        for draw in range(num_draws)
    ]


def cut(row: list[int], remove_repeats: bool = False) -> list[int]:
    ids = takewhile(lambda token: token not in (EOS, PAD), row)
    return [*((token for token, _ in groupby(ids)) if remove_repeats else ids), EOS]


def _filled_length(model: "FlowSeq", ids: list[int]) -> int:
    return math.ceil((len(ids) - 1) / model.unit) * model.unit
