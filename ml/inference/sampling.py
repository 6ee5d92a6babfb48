"""Drawing translations at random, from the likeliest tokens (Fan et al., 2018; Holtzman et al., 2020)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from tolmach.ml.data.tokenizers.special_ids import BOS, EOS
from tolmach.ml.inference.options import SearchOptions, TokenHypothesis
from tolmach.ml.nn.mapping import log_probabilities
from tolmach.ml.nn.network import Decoding


def random_stream(source: Sequence[int], seed: int | None) -> np.random.Generator:
    """A sentence's own, so that its neighbours in the batch do not matter. Without a seed, no two are alike."""
    return np.random.default_rng(None if seed is None else [seed, *source])


def sample(
    decoding: Decoding,
    sources: list[list[int]],
    bounds: Tensor,
    options: SearchOptions,
    banned: Sequence[int],
    alpha: float = 1,
) -> list[list[TokenHypothesis]]:
    """`n_best` draws for each sentence, in the order drawn. Their scores are the model's, before any narrowing."""
    count, device = options.n_best, bounds.device
    streams = [random_stream(source, options.seed) for source in sources]
    sentences = torch.arange(len(sources), device=device)
    last = torch.full((len(sources), 1), BOS, device=device)
    going = torch.ones(len(sources), count, dtype=torch.bool, device=device)
    totals, lengths = torch.zeros_like(going, dtype=torch.float32), torch.zeros_like(going, dtype=torch.long)
    drawn: list[Tensor] = []  # each [sentences, draws]

    while going.any():
        logits = decoding.step(last).float()  # [sentences, 1 at first and then draws, vocabulary]
        logits[:, :, list(banned) if drawn else [*banned, EOS]] = -torch.inf
        if not drawn:
            decoding.select(sentences, torch.zeros_like(lengths))
        log_probs = log_probabilities(logits, alpha).expand(-1, count, -1)
        chances = torch.tensor(np.stack([stream.random(count) for stream in streams]), device=device)
        drawn.append(last := _draw(log_probs, chances, options))
        totals += log_probs.gather(2, last[:, :, None]).squeeze(2).where(going, 0)
        lengths += going
        going &= (last != EOS) & (lengths < bounds[:, None])

    rows = zip(torch.stack(drawn, dim=2).tolist(), lengths.tolist(), totals.tolist(), strict=True)
    return [
        [
            TokenHypothesis(ids[:length], total / options.length_divisor(length))
            for ids, length, total in zip(*row, strict=True)
        ]
        for row in rows
    ]


def _draw(log_probs: Tensor, chances: Tensor, options: SearchOptions) -> Tensor:
    """[sentences, draws], from uniform `chances` of the same shape."""
    if options.top_k or options.top_p:
        shares = _narrowed(log_probs, options)
    else:
        shares = (log_probs.double() / (options.temperature or 1)).softmax(2)
    sums = shares.cumsum(2)
    return torch.searchsorted(sums, (1 - chances[:, :, None]) * sums[:, :, -1:]).squeeze(2)


def _narrowed(log_probs: Tensor, options: SearchOptions) -> Tensor:
    ranked, ids = log_probs.topk(min(options.top_k or log_probs.size(2), log_probs.size(2)))
    shares = (ranked.double() / (options.temperature or 1)).softmax(2)
    if options.top_p is not None:  # the token that crosses the line is kept
        shares = shares.where(shares.cumsum(2) - shares < options.top_p, 0)
    # In the order of the ids, because rounding in another batch may swap the ranks of two tokens.
    return shares.new_zeros(log_probs.shape).scatter(2, ids, shares)
