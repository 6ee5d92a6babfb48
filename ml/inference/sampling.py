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
    """Return a generator for one sentence, so that the rest of its batch does not change its draws.

    Without a seed, no two generators are alike.
    """
    return np.random.default_rng(None if seed is None else [seed, *source])


def sample(
    decoding: Decoding,
    sources: list[list[int]],
    max_lengths: Tensor,
    options: SearchOptions,
    banned_ids: Sequence[int],
    alpha: float = 1,
) -> list[list[TokenHypothesis]]:
    """Return `n_best` random translations of each sentence, in the order in which they were drawn.

    Their scores are the model's own, before the temperature, top-k and top-p. `alpha` is that of its entmax.
    """
    num_draws = options.n_best
    device = max_lengths.device
    streams = [random_stream(source, options.seed) for source in sources]
    last_tokens = torch.full((len(sources), 1), BOS, device=device)
    is_unfinished = torch.ones(len(sources), num_draws, dtype=torch.bool, device=device)  # [sentences, draws]
    total_log_probs = torch.zeros_like(is_unfinished, dtype=torch.float32)
    lengths = torch.zeros_like(is_unfinished, dtype=torch.long)
    steps: list[Tensor] = []  # the tokens of each, [sentences, draws]

    while is_unfinished.any():
        logits = decoding.step(last_tokens).float()  # [sentences, 1 at first and then draws, vocabulary]
        logits[:, :, list(banned_ids)] = -torch.inf
        if not steps:
            logits[:, :, EOS] = -torch.inf  # no output is empty
            # All draws of a sentence go on from its one beam.
            decoding.select(torch.arange(len(sources), device=device), torch.zeros_like(lengths))
        log_probs = log_probabilities(logits, alpha).expand(-1, num_draws, -1)  # [sentences, draws, vocabulary]
        uniforms = torch.tensor(np.stack([stream.random(num_draws) for stream in streams]), device=device)
        last_tokens = _draw_tokens(log_probs, uniforms, options)
        steps.append(last_tokens)
        total_log_probs += log_probs.gather(2, last_tokens[:, :, None]).squeeze(2).where(is_unfinished, 0)
        lengths += is_unfinished
        is_unfinished &= (last_tokens != EOS) & (lengths < max_lengths[:, None])

    tokens = torch.stack(steps, dim=2)  # [sentences, draws, steps]
    n_best_lists = []
    for sentence in zip(tokens.tolist(), lengths.tolist(), total_log_probs.tolist(), strict=True):
        draws = zip(*sentence, strict=True)
        n_best_lists.append(
            [TokenHypothesis(ids[:length], total / options.length_divisor(length)) for ids, length, total in draws]
        )
    return n_best_lists


def _draw_tokens(log_probs: Tensor, uniforms: Tensor, options: SearchOptions) -> Tensor:
    """Return a token for each of the `uniforms`, [sentences, draws], by inverting the cumulative distribution."""
    if options.top_k or options.top_p:
        probabilities = _truncated_probabilities(log_probs, options)
    else:
        probabilities = (log_probs.double() / (options.temperature or 1)).softmax(2)
    cumulative = probabilities.cumsum(2)  # [sentences, draws, vocabulary]
    return torch.searchsorted(cumulative, (1 - uniforms[:, :, None]) * cumulative[:, :, -1:]).squeeze(2)


def _truncated_probabilities(log_probs: Tensor, options: SearchOptions) -> Tensor:
    """Return the probabilities at the options' temperature, with 0 for each token outside the top k and the top p."""
    vocabulary_size = log_probs.size(2)
    ranked, ids = log_probs.topk(min(options.top_k or vocabulary_size, vocabulary_size))
    probabilities = (ranked.double() / (options.temperature or 1)).softmax(2)
    if options.top_p is not None:  # the token that crosses the line is kept
        probabilities = probabilities.where(probabilities.cumsum(2) - probabilities < options.top_p, 0)
    # In the order of the ids, because rounding in another batch may swap the ranks of two tokens.
    return probabilities.new_zeros(log_probs.shape).scatter(2, ids, probabilities)
