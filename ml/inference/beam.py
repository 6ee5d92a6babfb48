"""Batched beam search.

It follows CTranslate2's rules, so that both engines find the same translations: a hypothesis finishes when
its EOS is among the best `beam_size` continuations, and a sentence is done with `beam_size` finished ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from tolmach.ml.data.tokenizers.special_ids import BOS, EOS
from tolmach.ml.inference.options import SearchOptions, TokenHypothesis
from tolmach.ml.nn.mapping import log_probabilities
from tolmach.ml.nn.network import Decoding


@dataclass(frozen=True)
class _Beams:
    tokens: Tensor  # [sentences, beams, length], from BOS on
    log_probs: Tensor  # [sentences, beams], raw sums; -inf marks a place that holds no hypothesis
    parents: Tensor  # [sentences, beams]

    def extend(self, next_log_probs: Tensor, count: int) -> "_Beams":
        """The `count` likeliest continuations of each sentence, best first."""
        vocabulary = next_log_probs.size(2)
        totals = next_log_probs.add_(self.log_probs[:, :, None]).flatten(1)  # [sentences, beams * vocabulary]
        log_probs, places = totals.topk(min(count, totals.size(1)))
        parents = places // vocabulary
        prefixes = self.tokens.take_along_dim(parents[:, :, None], dim=1)
        return _Beams(torch.cat([prefixes, places[:, :, None] % vocabulary], dim=2), log_probs, parents)

    def unfinished(self, sentences: Tensor, count: int) -> "_Beams":
        """For these sentences, the `count` likeliest beams that have not just ended."""
        open_log_probs = self.log_probs.masked_fill(self.tokens[:, :, -1] == EOS, -torch.inf)[sentences]
        log_probs, beams = open_log_probs.topk(min(count, open_log_probs.size(1)))
        return _Beams(self.tokens[sentences[:, None], beams], log_probs, self.parents[sentences[:, None], beams])


def beam_search(
    decoding: Decoding, bounds: Tensor, options: SearchOptions, banned: Sequence[int], alpha: float = 1
) -> list[list[TokenHypothesis]]:
    """The n best outputs of each sentence. None is empty, holds a banned id or is longer than its bound.

    With an `alpha` above 1, few outputs have any probability, and there may be fewer than n.
    """
    size = options.beam_size
    finished: list[list[TokenHypothesis]] = [[] for _ in bounds]
    active = torch.arange(len(bounds), device=bounds.device)  # [sentences] each one's place in the batch
    start = torch.zeros_like(active)[:, None]
    beams = _Beams(start[:, :, None] + BOS, start.float(), start)

    for length in range(1, int(bounds.max()) + 1):
        logits = decoding.step(beams.tokens[:, :, -1])
        logits[:, :, [*banned, EOS] if length == 1 else list(banned)] = -torch.inf
        # Each beam can end in only one way, so twice the size leaves enough that go on.
        beams = beams.extend(log_probabilities(logits, alpha), 2 * size)

        at_bound = bounds[active] == length
        ends = ((beams.tokens[:, :, -1] == EOS) | at_bound[:, None]) & beams.log_probs.isfinite()
        for row, beam in ends[:, :size].nonzero().tolist():
            score = beams.log_probs[row, beam].item() / options.length_divisor(length)
            finished[int(active[row])].append(TokenHypothesis(beams.tokens[row, beam, 1:].tolist(), score))

        wanting = torch.tensor([len(finished[n]) < size for n in active.tolist()], device=bounds.device)
        going_on = (beams.log_probs.isfinite() & (beams.tokens[:, :, -1] != EOS)).any(1)
        kept = (wanting & going_on & ~at_bound).nonzero().squeeze(1)
        if len(kept) == 0:
            break
        active, beams = active[kept], beams.unfinished(kept, size)
        decoding.select(kept, beams.parents)

    return [sorted(found, key=lambda candidate: -candidate.score)[: options.n_best] for found in finished]
