"""The step of a run's preparation that gives its training and validation pairs their hints."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from random import Random

from tolmach.ml.data.batches.encoded import TRAIN, EncodedCorpus, EncodedSplit, ValidationSet, training_examples
from tolmach.ml.data.batches.hints import EncodedHints, write_hints
from tolmach.ml.data.batches.split import Dataset, DatasetSample, DataSplit
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.tokenizers.hints import Hint, HintEncoder
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.tasks.train.recipe import TrainingRecipe
from tolmach.ml.training.hints import MatchFinder, TermSampler

MAX_SAMPLED_PAIRS = 100_000  # of all corpora together, which bounds the time and the memory that matches take
_RUN_LENGTH = 100  # of the pairs that are sampled together, because neighbours are the likeliest to match
_HINTS = "hints"  # the folder within that of the pairs' ids

_PairHints = dict[Hint, list[int]]


def open_hints(pairs_folder: Path, hints: Sequence[Hint], seed: int, tokenizer: Tokenizer) -> EncodedHints | None:
    """Return these hints of the pairs whose ids are in this folder, or None if they have none."""
    if not (pairs_folder / _HINTS).exists():
        return None
    return EncodedHints(pairs_folder / _HINTS, hints, seed, tokenizer.max_source_tokens)


class HintPreparation:
    """Finds the hints that a recipe asks for. Matches come only from training pairs of the same direction."""

    def __init__(
        self,
        recipe: TrainingRecipe,
        split: DataSplit,
        replayed: Sequence[DatasetSample],
        encoded: EncodedSplit,
        tokenizer: Tokenizer,
        heartbeat: Callable[[], None],
    ) -> None:
        self._hints = recipe.hints or []
        self._max_length = min(recipe.training.max_length, tokenizer.max_source_tokens)
        self._random = Random(recipe.training.seed)
        self._split = split
        self._replayed = replayed
        self._datasets = [*split.datasets, *(sample.dataset for sample in replayed)]
        self._encoded = encoded
        self._tokenizer = tokenizer
        self._encoder = HintEncoder(tokenizer, self._hints)
        self._heartbeat = heartbeat

        self._samples = self._draw_samples() if {"matches", "terms"}.intersection(self._hints) else {}
        self._finders: dict[str, MatchFinder] = {}  # by direction, as the samples are
        self._term_samplers: dict[str, TermSampler] = {}
        for direction, dataset in {_direction(dataset): dataset for dataset in self._datasets}.items():
            examples = list(self._samples.get(direction, {}).values())
            if "matches" in self._hints:
                self._finders[direction] = MatchFinder(examples, heartbeat)
            if "terms" in self._hints:
                self._term_samplers[direction] = TermSampler(examples, dataset.corpus.languages.target)

    def write(self, folder: Path) -> dict[Hint, int]:
        """Write the hints into the folder of the `EncodedSplit`. Return how many training pairs have each."""
        counts = write_hints(folder / TRAIN / _HINTS, self._training_hints())
        # The validation pairs of a tuning's base come last. They get none, because they measure what is forgotten.
        for sample, (valid, corpus) in zip(self._split.valid, self._encoded.valid, strict=False):
            write_hints(folder / valid.folder / _HINTS, self._validation_hints(sample.dataset, valid, corpus))
        return {hint: counts[hint] for hint in self._hints}

    def _encoded_examples(self) -> Iterator[tuple[int, Example]]:
        """Yield the example of each encoded training pair, after the index of its dataset."""
        for position, numbered in enumerate(training_examples(self._split, self._replayed)):
            self._heartbeat()
            if position not in self._encoded.too_long:
                yield numbered

    def _draw_samples(self) -> dict[str, dict[int, Example]]:
        """Return each direction's training examples by their indices, or of a large corpus evenly spread runs."""
        sizes = self._encoded.dataset_sizes
        quota = _largest_quota(sizes, MAX_SAMPLED_PAIRS)
        starts = [self._encoded.pairs_of_dataset(number).start for number in range(len(sizes))]
        directions = [_direction(dataset) for dataset in self._datasets]
        samples: dict[str, dict[int, Example]] = defaultdict(dict)
        for index, (number, example) in enumerate(self._encoded_examples()):
            run = (index - starts[number]) // _RUN_LENGTH
            if run * quota % sizes[number] < quota:
                samples[directions[number]][index] = example
        return samples

    def _training_hints(self) -> Iterator[_PairHints]:
        matches: dict[int, str] = {}
        for direction, finder in self._finders.items():
            sample = self._samples.get(direction, {})
            targets = finder.best_targets([example.source for example in sample.values()])
            matches.update(zip(sample, targets, strict=True))
        previous: dict[int, Example] = {}  # by the index of the dataset
        for index, (number, example) in enumerate(self._encoded_examples()):
            dataset = self._datasets[number]
            is_replayed = number >= len(self._split.datasets)
            context = _context(previous.get(number), example, dataset, is_sample=is_replayed)
            previous[number] = example
            source_length = int(self._encoded.train.lengths[index, 0])
            yield self._encode(dataset, example, source_length, matches.get(index, ""), context)

    def _validation_hints(self, dataset: Dataset, valid: ValidationSet, corpus: EncodedCorpus) -> Iterator[_PairHints]:
        sources = [example.source for example in valid.examples]
        finder = self._finders.get(_direction(dataset))
        matches = finder.best_targets(sources) if finder else [""] * len(sources)
        contexts = {(example.line, example.source): "" for example in valid.examples}
        if "context" in self._hints:  # read from the corpus, because a held-out pair's neighbour is not held out
            for previous, example in pairwise(dataset.corpus):
                self._heartbeat()
                if (example.line, example.source) in contexts:
                    contexts[example.line, example.source] = _context(previous, example, dataset, is_sample=False)
        for example, source_length, match in zip(valid.examples, corpus.lengths[:, 0].tolist(), matches, strict=True):
            self._heartbeat()
            yield self._encode(dataset, example, source_length, match, contexts[example.line, example.source])

    def _encode(self, dataset: Dataset, example: Example, source_length: int, match: str, context: str) -> _PairHints:
        term_sampler = self._term_samplers.get(_direction(dataset))
        terms = term_sampler.draw(example.target, self._random) if term_sampler else []
        match_ids = self._tokenizer.encode_target(match) if match else []
        return self._encoder.encode(self._max_length - source_length, match_ids, terms, context)


def _direction(dataset: Dataset) -> str:
    return str(dataset.corpus.languages).lower()


def _context(previous: Example | None, example: Example, dataset: Dataset, is_sample: bool) -> str:
    """Return the source of the example that was read before this one, if that is its neighbour, and otherwise "".

    In plain text, a gap between their lines ends a document. In a sample, it may hide the true neighbour. Otherwise it
    means nothing, because other formats spread a pair over many lines.
    """
    if previous is None:
        return ""
    has_gap = example.line != previous.line + 1
    return "" if has_gap and (is_sample or dataset.corpus.manifest.lines is not None) else previous.source


def _largest_quota(sizes: Sequence[int], total: int) -> int:
    """Return how many pairs each corpus may give, so that small ones give all theirs and large ones share the rest."""
    for position, size in enumerate(sorted(sizes)):
        quota = total // (len(sizes) - position)
        if size > quota:
            return max(quota, 1)
        total -= size
    return max(sizes)
