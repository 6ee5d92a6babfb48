"""The fast engine."""

import os
import tempfile
from collections import defaultdict
from pathlib import Path

import ctranslate2
import torch

from tolmach.ml.core.processes import usable_cores
from tolmach.ml.data.tokenizers.shortlist import Shortlist
from tolmach.ml.data.tokenizers.special_ids import BOS, UNKNOWN
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.inference.conversion import Precision, convert
from tolmach.ml.inference.options import SearchOptions, TokenHypothesis
from tolmach.ml.inference.translator import search_batches
from tolmach.ml.nn.network import TextNetwork
from tolmach.ml.nn.products import cpu_is_amd_with_avx512

BATCH_TOKENS = 2500  # source tokens times beams


class CTranslate2Engine:
    name = "ctranslate2"

    def __init__(
        self,
        model: TextNetwork,
        tokenizer: Tokenizer,
        precision: Precision,
        gpu: int | None = None,
        shortlist: Shortlist | None = None,
    ) -> None:
        self._tokenizer, self._pieces = tokenizer, tokenizer.target_pieces
        self._ids = {piece: n for n, piece in enumerate(self._pieces)}
        self._forced = [self._pieces[n] for n in tokenizer.forced_ids]
        self._shortlisted = shortlist is not None
        if cpu_is_amd_with_avx512():  # it reads this once, at its first use
            os.environ.setdefault("CT2_FORCE_CPU_ISA", "AVX512")
        # Converting takes moments, so nothing is kept that could go stale or fill a disk.
        with tempfile.TemporaryDirectory(prefix="tolmach-") as folder:
            self.bytes = convert(model, tokenizer, Path(folder), precision, shortlist)
            # For small models, a batch on each core beats one batch on all of them.
            on_cpu = {"inter_threads": usable_cores(), "intra_threads": 1}
            place = on_cpu if gpu is None else {"device": "cuda", "device_index": gpu}
            threads = torch.get_num_threads()
            self._translator = ctranslate2.Translator(folder, compute_type=precision, **place)
            torch.set_num_threads(threads)  # both use one OpenMP, which it has just set to its own number

    @staticmethod
    def supports(options: SearchOptions) -> bool:
        """CTranslate2 has no GNMT penalty, without any penalty it stops by another rule, and it takes no seed."""
        return options.length_penalty == "average" and not options.samples

    def search(
        self, sources: list[list[int]], bounds: list[int], options: SearchOptions
    ) -> list[list[TokenHypothesis]]:
        # CTranslate2 takes one bound for a whole batch, so each batch gets its largest.
        batches = list(search_batches(sources, BATCH_TOKENS // options.beam_size, self._tokenizer))
        found = self._search_batches(batches, sources, bounds, options)
        # A sentence that went as far as its own, smaller bound is searched again under that.
        overrun = defaultdict(list)
        for number, (batch, _) in enumerate(batches):
            largest = max(bounds[n] for n in batch)
            for n in batch:
                if bounds[n] < largest and any(len(candidate.ids) >= bounds[n] for candidate in found[n]):
                    overrun[number, bounds[n]].append(n)
        again = [(batch, batches[number][1]) for (number, _), batch in overrun.items()]
        found |= self._search_batches(again, sources, bounds, options)
        return [found[n][: options.n_best] for n in range(len(sources))]

    def _search_batches(
        self,
        batches: list[tuple[list[int], list[int]]],
        sources: list[list[int]],
        bounds: list[int],
        options: SearchOptions,
    ) -> dict[int, list[TokenHypothesis]]:
        pending: dict[int, ctranslate2.AsyncTranslationResult] = {}
        for batch, banned in reversed(batches):  # the longest first, so that no core is left alone with one at the end
            # CTranslate2 finds a banned token where it stood in the first list that had it, and would ban whatever
            # stands there now. So the lists lack them, but for the two that it puts first in each.
            suppressed = [UNKNOWN, BOS] if self._shortlisted else banned
            results = self._translator.translate_batch(
                [[self._tokenizer.pieces[token] for token in sources[n]] for n in batch],
                target_prefix=[self._forced] * len(batch) if self._forced else None,
                asynchronous=True,
                beam_size=options.beam_size,
                num_hypotheses=options.beam_size,  # the longest of them shows how far the search went
                length_penalty=1,
                max_input_length=0,  # never cut the source
                min_decoding_length=len(self._forced) + 1,
                max_decoding_length=len(self._forced) + max(bounds[n] for n in batch),
                suppress_sequences=[[self._pieces[token]] for token in suppressed],
                use_vmap=self._shortlisted,
                return_end_token=True,
                return_scores=True,
            )
            pending.update(zip(batch, results, strict=True))
        return {n: self._candidates(future.result()) for n, future in pending.items()}

    def _candidates(self, result: ctranslate2.TranslationResult) -> list[TokenHypothesis]:
        """Forced tokens cost nothing, but CTranslate2 counts them in the length that it divides by."""
        skip = len(self._forced)
        found = [
            TokenHypothesis([self._ids[piece] for piece in pieces[skip:]], score * len(pieces) / (len(pieces) - skip))
            for pieces, score in zip(result.hypotheses, result.scores, strict=True)
        ]
        return sorted(found, key=lambda candidate: -candidate.score) if skip else found
