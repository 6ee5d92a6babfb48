"""The fast engine, which runs a converted copy of a model on CTranslate2."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import ctranslate2
import torch

from tolmach.ml.core.processes import usable_cores
from tolmach.ml.data.tokenizers.shortlist import Shortlist
from tolmach.ml.data.tokenizers.special_ids import BOS, UNKNOWN
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.inference.conversion import Precision, convert
from tolmach.ml.inference.guides import Guide
from tolmach.ml.inference.options import SearchOptions, TokenHypothesis
from tolmach.ml.inference.translator import SearchBatch, search_batches
from tolmach.ml.nn.network import TextNetwork
from tolmach.ml.nn.products import cpu_is_amd_with_avx512

BATCH_TOKENS = 2500  # source tokens times beams


class CTranslate2Engine:
    """An `Engine` for beam search under the default length penalty. `bytes` is the size of its weights."""

    name = "ctranslate2"

    def __init__(
        self,
        model: TextNetwork,
        tokenizer: Tokenizer,
        precision: Precision,
        gpu: int | None = None,
        shortlist: Shortlist | None = None,
    ) -> None:
        self._tokenizer = tokenizer
        self._pieces = tokenizer.target_pieces
        self._ids = {piece: n for n, piece in enumerate(self._pieces)}
        self._forced = [self._pieces[n] for n in tokenizer.forced_ids]
        self._shortlisted = shortlist is not None
        # AVX-512 gives 13% more sentences a second on AMD's CPUs. CTranslate2 reads this once, at its first use.
        if cpu_is_amd_with_avx512():
            os.environ.setdefault("CT2_FORCE_CPU_ISA", "AVX512")
        # Converting takes moments, so nothing is kept that could go stale or fill a disk.
        with tempfile.TemporaryDirectory(prefix="tolmach-") as folder:
            self.bytes = convert(model, tokenizer, Path(folder), precision, shortlist)
            # For small models, a batch on each core beats one batch on all of them.
            on_cpu = {"inter_threads": usable_cores(), "intra_threads": 1}
            device_options = on_cpu if gpu is None else {"device": "cuda", "device_index": gpu}
            threads = torch.get_num_threads()
            self._translator = ctranslate2.Translator(folder, compute_type=precision, **device_options)
            torch.set_num_threads(threads)  # both use one OpenMP, which it has just set to its own number

    @staticmethod
    def supports(options: SearchOptions) -> bool:
        """Return whether CTranslate2 can search with these options by the same rules as PyTorch.

        It has no GNMT penalty, without any penalty it stops by another rule, and it takes no seed.
        """
        return options.length_penalty == "average" and not options.is_sampling

    def search(
        self, sources: list[list[int]], max_lengths: list[int], options: SearchOptions, guides: Sequence[Guide] = ()
    ) -> list[list[TokenHypothesis]]:
        assert not any(guides), "CTranslate2 gives no states, and takes no scores from outside."
        # CTranslate2 takes one maximum length for a whole batch, so each batch gets its largest.
        batches = list(search_batches(sources, BATCH_TOKENS // options.beam_size, self._tokenizer))
        n_best = self._search_batches(batches, sources, max_lengths, options)
        # A sentence that reached its own, smaller maximum is searched again under that.
        retries = []
        for positions, banned_ids in batches:
            largest = max(max_lengths[n] for n in positions)
            overruns = defaultdict(list)  # positions, by their maximum length
            for n in positions:
                max_length = max_lengths[n]
                if max_length < largest and any(len(hypothesis.ids) >= max_length for hypothesis in n_best[n]):
                    overruns[max_length].append(n)
            retries += [SearchBatch(overrun, banned_ids) for overrun in overruns.values()]
        n_best |= self._search_batches(retries, sources, max_lengths, options)
        return [n_best[n][: options.n_best] for n in range(len(sources))]

    def _search_batches(
        self,
        batches: list[SearchBatch],
        sources: list[list[int]],
        max_lengths: list[int],
        options: SearchOptions,
    ) -> dict[int, list[TokenHypothesis]]:
        """Search all batches side by side, and return the whole beam of each source by its position."""
        pending: dict[int, ctranslate2.AsyncTranslationResult] = {}
        # The longest go first, so that no core is left alone with one at the end.
        for positions, banned_ids in reversed(batches):
            # CTranslate2 looks for a banned token at its place in the first shortlist that had it, and would ban
            # whatever stands there now. So shortlists lack the banned tokens, but for the two that it puts first.
            suppressed = [UNKNOWN, BOS] if self._shortlisted else banned_ids
            results = self._translator.translate_batch(
                [[self._tokenizer.pieces[token] for token in sources[n]] for n in positions],
                target_prefix=[self._forced] * len(positions) if self._forced else None,
                asynchronous=True,
                beam_size=options.beam_size,
                num_hypotheses=options.beam_size,  # the longest of them shows how far the search went
                length_penalty=1,
                max_input_length=0,  # never cut the source
                min_decoding_length=len(self._forced) + 1,
                max_decoding_length=len(self._forced) + max(max_lengths[n] for n in positions),
                suppress_sequences=[[self._pieces[token]] for token in suppressed],
                use_vmap=self._shortlisted,
                return_end_token=True,
                return_scores=True,
            )
            pending.update(zip(positions, results, strict=True))
        return {n: self._hypotheses(future.result()) for n, future in pending.items()}

    def _hypotheses(self, result: ctranslate2.TranslationResult) -> list[TokenHypothesis]:
        """Return a result's hypotheses without the forced tokens, best first."""
        num_forced = len(self._forced)
        hypotheses = []
        for pieces, score in zip(result.hypotheses, result.scores, strict=True):
            ids = [self._ids[piece] for piece in pieces[num_forced:]]
            # Forced tokens cost nothing, but CTranslate2 counts them in the length that it divides by.
            hypotheses.append(TokenHypothesis(ids, score * len(pieces) / len(ids)))
        return sorted(hypotheses, key=lambda hypothesis: -hypothesis.score) if num_forced else hypotheses
