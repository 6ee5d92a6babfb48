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
from tolmach.ml.inference.terms import TermConstraints
from tolmach.ml.nn.mapping import log_probabilities
from tolmach.ml.nn.network import Decoding


@dataclass(frozen=True)
class _Beams:
    """The hypotheses that are under way for each sentence of a batch."""

    tokens: Tensor  # [sentences, beams, length], from BOS on
    log_probs: Tensor  # [sentences, beams], raw sums; -inf marks a place that holds no hypothesis
    parents: Tensor  # [sentences, beams], the beam of the step before that each continues

    def extend(self, next_log_probs: Tensor, count: int) -> "_Beams":
        """Return the `count` likeliest continuations of each sentence by one token, best first.

        `next_log_probs` is [sentences, beams, vocabulary], and is overwritten.
        """
        vocabulary_size = next_log_probs.size(2)
        totals = next_log_probs.add_(self.log_probs[:, :, None]).flatten(1)  # [sentences, beams * vocabulary]
        log_probs, indices = totals.topk(min(count, totals.size(1)))  # [sentences, count]
        parents = indices // vocabulary_size
        next_tokens = indices[:, :, None] % vocabulary_size
        prefixes = self.tokens.take_along_dim(parents[:, :, None], dim=1)  # [sentences, count, length]
        return _Beams(torch.cat([prefixes, next_tokens], dim=2), log_probs, parents)

    def unfinished(self, sentences: Tensor, count: int) -> "_Beams":
        """Return, for these sentences alone, the `count` likeliest beams that have not just ended."""
        open_log_probs = self.log_probs.masked_fill(self.tokens[:, :, -1] == EOS, -torch.inf)[sentences]
        log_probs, beams = open_log_probs.topk(min(count, open_log_probs.size(1)))
        return _Beams(self.tokens[sentences[:, None], beams], log_probs, self.parents[sentences[:, None], beams])


def beam_search(
    decoding: Decoding,
    max_lengths: Tensor,
    options: SearchOptions,
    banned_ids: Sequence[int],
    alpha: float = 1,
    terms: TermConstraints | None = None,
) -> list[list[TokenHypothesis]]:
    """Return each sentence's n best hypotheses, best first. No hypothesis is empty, too long or has a banned id.

    `decoding` is the network's incremental state, and `max_lengths` is [sentences]. `alpha` is that of the model's
    entmax, which at 1 is softmax. Above 1, few outputs have any probability, so there may be fewer than n.
    `terms` rule continuations out, so that the beam makes its way through a glossary's terms.
    """
    beam_size = options.beam_size
    device = max_lengths.device
    banned = torch.tensor(banned_ids, dtype=torch.long, device=device)
    finished: list[list[TokenHypothesis]] = [[] for _ in max_lengths]
    active = torch.arange(len(max_lengths), device=device)  # [sentences], the batch index of each unfinished one
    zeros = torch.zeros_like(active)[:, None]  # [sentences, 1], because each sentence begins with one beam
    start_tokens = torch.full_like(zeros, BOS)[:, :, None]  # [sentences, 1, 1]
    beams = _Beams(start_tokens, log_probs=zeros.float(), parents=zeros)

    for length in range(1, int(max_lengths.max()) + 1):
        logits = decoding.step(beams.tokens[:, :, -1])  # [sentences, beams, vocabulary]
        logits.index_fill_(2, banned, -torch.inf)
        if length == 1:  # no translation may be empty
            logits[:, :, EOS] = -torch.inf
        log_probs = log_probabilities(logits, alpha)
        if terms:
            terms.restrict(log_probs, beams.tokens[:, :, -1])
        # At most `beam_size` continuations are EOS, one for each beam, so twice as many leave a full beam to go on.
        beams = beams.extend(log_probs, 2 * beam_size)

        is_at_limit = max_lengths[active] == length  # [sentences]
        is_possible = beams.log_probs.isfinite()  # [sentences, beams]
        is_eos = beams.tokens[:, :, -1] == EOS
        has_ended = (is_eos | is_at_limit[:, None]) & is_possible
        for row, beam in has_ended[:, :beam_size].nonzero().tolist():
            score = beams.log_probs[row, beam].item() / options.length_divisor(length)
            finished[int(active[row])].append(TokenHypothesis(beams.tokens[row, beam, 1:].tolist(), score))

        needs_more = torch.tensor([len(finished[n]) < beam_size for n in active.tolist()], device=device)
        can_go_on = (is_possible & ~is_eos).any(1) & ~is_at_limit
        kept = (needs_more & can_go_on).nonzero().squeeze(1)
        if len(kept) == 0:
            break
        active = active[kept]
        beams = beams.unfinished(kept, beam_size)
        decoding.select(kept, beams.parents)
        if terms:
            terms.select(kept, beams.parents)

    return [sorted(n_best, key=lambda hypothesis: -hypothesis.score)[: options.n_best] for n_best in finished]
