"""Decoding in parallel: choose lengths, draw latent vectors from the prior, and read all tokens off at once."""

import math
from collections.abc import Sequence
from itertools import groupby, takewhile
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.data.tokenizers.special_ids import EOS, PAD
from tolmach.ml.families.flowseq.canvas import Canvas, EncodedSource
from tolmach.ml.inference.options import ParallelSearch, SearchOptions, TokenHypothesis
from tolmach.ml.inference.sampling import random_stream

if TYPE_CHECKING:
    from tolmach.ml.families.flowseq.network import FlowSeq


class _Candidate(NamedTuple):
    """One translation to be decoded."""

    sentence: int  # its source's index in the batch
    length: int
    length_log_probability: float
    draw: int  # its index among the candidates of the same sentence and length


def search_in_parallel(
    network: "FlowSeq",
    sources: list[list[int]],
    max_lengths: Sequence[int],
    options: SearchOptions,
    banned_ids: Sequence[int],
    source_embeddings: Tensor | None = None,
) -> list[list[TokenHypothesis]]:
    """Return the n best hypotheses for each source, by the method of `options.parallel`.

    Under the method `noisy` they are ranked as under `argmax`, and the caller must have them rescored.
    """
    settings = _parallel_settings(options)
    is_importance_weighted = settings.method == "importance_weighted"
    encoded = network.encode(SequenceBatch.of(sources, network.device), source_embeddings)
    candidates = _candidates(network, encoded, settings.lengths, settings.num_draws)
    if not candidates:  # the weights have overflowed
        return [[] for _ in sources]

    seed = options.seed if options.is_sampling else options.seed or 0  # only sampling may differ from call to call
    sentence_streams = [random_stream(source, seed) for source in sources]
    streams = [sentence_streams[candidate.sentence] for candidate in candidates]
    sentences = torch.tensor([candidate.sentence for candidate in candidates], device=network.device)
    lengths = torch.tensor([candidate.length for candidate in candidates], device=network.device)
    canvas = Canvas.of(lengths, encoded.select(sentences))

    noise = network.draw_noise(streams, lengths.tolist(), 1)[0]  # [positions, latent width]
    # Under importance weighting, the first draw of each length has no noise, so the result of argmax competes too.
    temperatures = [
        0 if is_importance_weighted and candidate.draw == 0 else options.temperature or 0 for candidate in candidates
    ]
    noise = noise * noise.new_tensor(temperatures).repeat_interleave(lengths)[:, None]
    latents, log_densities = network.prior.sample(noise, canvas)
    rows, token_totals = _likeliest_tokens(network, latents, canvas, banned_ids)
    outputs = [until_eos(row, settings.remove_repeats) for row in rows]

    ranks: list[tuple[float, ...]]
    if is_importance_weighted:
        totals = network.estimate_log_probabilities(canvas.source, outputs, streams, settings.num_samples)
        ranks = [
            (total / _canvas_length(ids, network.length_unit),) for total, ids in zip(totals, outputs, strict=True)
        ]
    else:
        length_scores = [candidate.length_log_probability for candidate in candidates]
        totals = [total + length_score for total, length_score in zip(token_totals, length_scores, strict=True)]
        ranks = list(zip(length_scores, log_densities.tolist(), strict=True))

    # Plain sampling keeps the order of the draws, and the same translation may come twice.
    is_plain_sampling = options.is_sampling and options.parallel is None
    order = list(range(len(candidates)))
    if not is_plain_sampling:
        order.sort(key=ranks.__getitem__, reverse=True)
    n_best_lists: list[list[TokenHypothesis]] = [[] for _ in sources]
    for index in order:
        sentence = candidates[index].sentence
        ids = outputs[index][: max_lengths[sentence]]
        if is_plain_sampling or all(ids != hypothesis.ids for hypothesis in n_best_lists[sentence]):
            n_best_lists[sentence].append(TokenHypothesis(ids, totals[index] / options.length_divisor(len(ids))))
    return [hypotheses[: options.n_best] for hypotheses in n_best_lists]


def until_eos(row: list[int], remove_repeats: bool = False) -> list[int]:
    """Return the tokens before the row's first EOS or padding, and one EOS after them."""
    ids = list(takewhile(lambda token: token not in (EOS, PAD), row))
    if remove_repeats:
        ids = [token for token, _ in groupby(ids)]
    return [*ids, EOS]


def _parallel_settings(options: SearchOptions) -> ParallelSearch:
    """Return `options.parallel`, or else the settings that give n translations: as n draws, or of n lengths."""
    if options.parallel:
        return options.parallel
    if options.is_sampling:
        return ParallelSearch(num_draws=options.n_best)
    return ParallelSearch(num_lengths=options.n_best)


def _candidates(network: "FlowSeq", source: EncodedSource, num_lengths: int, num_draws: int) -> list[_Candidate]:
    """Return so many draws for each of every sentence's likeliest lengths, as far as it has so many lengths."""
    lengths, log_probabilities = network.length(source)
    best_scores, classes = log_probabilities.topk(min(num_lengths, lengths.size(1)))  # each [batch, lengths]
    best_lengths = lengths.gather(1, classes).tolist()
    candidates = []
    for sentence, scores in enumerate(best_scores.tolist()):
        for length, score in zip(best_lengths[sentence], scores, strict=True):
            if score > -math.inf:
                candidates += [_Candidate(sentence, length, score, draw) for draw in range(num_draws)]
    return candidates


def _likeliest_tokens(
    network: "FlowSeq", latents: Tensor, canvas: Canvas, banned_ids: Sequence[int]
) -> tuple[list[list[int]], list[float]]:
    """Return the likeliest token at each position of each target, and each target's summed log-probability."""
    logits = network.logits(network.decoder(latents, canvas))  # [positions, vocabulary]
    logits[:, list(banned_ids)] = -torch.inf
    logits[:, EOS].masked_fill_(canvas.positions == 0, -torch.inf)  # so that no output is empty
    best_logits, tokens = logits.max(1)
    return canvas.layout.unpack(tokens).tolist(), canvas.per_example(best_logits - logits.logsumexp(1)).tolist()


def _canvas_length(ids: list[int], length_unit: int) -> int:
    """Return the number of positions that a target with its EOS takes on a canvas."""
    return math.ceil((len(ids) - 1) / length_unit) * length_unit
