"""How a tuning keeps what its base knew: which of the base's data it replays, and on what it measures the loss.

A checkpoint's recipe names the corpora that it has learned from, those that it replayed among them. Only those that
the plan offers for that very model are used, because an imported model's names may mean other corpora here.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.settings import with_defaults
from tolmach.ml.data.batches.split import Dataset, DatasetSample, DataSplit, held_out_indices
from tolmach.ml.data.corpora.cleaning import find_pairs_to_drop
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.data.corpora.overlap import source_key
from tolmach.ml.data.tokenizers.special_ids import TAGS
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.tasks.plan import Plan
from tolmach.ml.tasks.train.data_settings import CorpusUse
from tolmach.ml.tasks.train.preparation import ReplayData
from tolmach.ml.tasks.tune.inheritance import read_training_recipe
from tolmach.ml.tasks.tune.recipe import TuneRecipe, TuningSettings

REPLAY_SHARE = 0.5
INTERPOLATION = 0.5
# Of the base's corpora only a sample is read, so that a short tuning of a large model starts quickly.
_MIN_SAMPLE, _MAX_SAMPLE, _SAMPLE_PER_OWN_PAIR = 30_000, 200_000, 10
_BASE_DOMAIN_PAIRS = 500


class BaseData:
    """The corpora of a tuning's base, in those of its directions that the tuning has too."""

    def __init__(
        self, recipe: TuneRecipe, plan: Plan, directions: list[LanguagePair], tags: list[str], own: DataSplit
    ) -> None:
        self._recipe, self._directions, self._tags, self._own = recipe, directions, tags, own
        self._base = ModelCheckpoint(plan.checkpoints[recipe.base])
        self._origin = read_training_recipe(self._base)
        self._learned = self._origin.learned_corpora() if self._origin else []
        self._train = {name: Corpus(folder) for name, folder in plan.learned_from.get(recipe.base, {}).items()}
        self._valid = {name: Corpus(folder) for name, folder in plan.validated_on.get(recipe.base, {}).items()}
        self._shared = [ours for ours in directions if ours.closest(self._base.signature().directions)]

    def settings(self) -> TuningSettings:
        """Return the recipe's `tuning`, with the automatic choices made."""
        given, replayable = self._recipe.tuning, list(self._replayable())
        # Without shuffling, every epoch would end on the base's data alone.
        tuning = with_defaults(given, replay=REPLAY_SHARE if self._recipe.training.shuffle else 0.0)
        tuning = with_defaults(tuning, replayed=replayable if tuning.replay else [])
        may_forget = given.replay == 0 or given.reinitialize or not self._shared
        is_all_replayed = self._is_all_at_hand() and (tuning.replay or not replayable)
        return with_defaults(tuning, interpolation=0.0 if may_forget or is_all_replayed else INTERPOLATION)

    def read(self, settings: TuningSettings, heartbeat: Callable[[], None]) -> ReplayData:
        """Return samples of the corpora to replay, and the base's validation pairs.

        A source that the tuning's own data has is left out of both, so that the base never contradicts a correction.
        """
        datasets = [self._replayed_part(use) for use in resolved_value(settings.replayed)] if settings.replay else []
        sample_size = min(max(_SAMPLE_PER_OWN_PAIR * self._own.train_size, _MIN_SAMPLE), _MAX_SAMPLE)
        train = [self._clean_sample(dataset, sample_size // len(datasets), heartbeat) for dataset in datasets]
        valid = [subset for direction in self._shared if (subset := self._validation_pairs(direction, heartbeat))]
        if not (train or valid):
            return ReplayData()
        learned = self._own.learned_keys(_keys([*train, *valid]))
        validated = _keys([*valid, *self._own.valid])
        return ReplayData(
            resolved_value(settings.replay), _without(train, learned | validated), _without(valid, learned)
        )

    def _is_all_at_hand(self) -> bool:
        """Return whether we have all the data that the base's knowledge comes from."""
        origin = self._origin
        # A tuning that has interpolated, or is from before replay, knows more than its recipe's corpora taught it.
        if not self._base.family.from_scratch or (isinstance(origin, TuneRecipe) and origin.tuning.interpolation != 0):
            return False
        return all(use.corpus in self._train for use in self._learned)

    def _replayable(self) -> Iterator[CorpusUse]:
        """Yield the base's corpora that are at hand, suit the tuning, and are not among its own already."""
        for use in self._learned:
            direction = self._direction_in_base(use)
            if direction is None or (use.tag and use.tag not in self._tags):
                continue
            if not _has(self._own.datasets, use.corpus, direction):
                reverse = bool(self._recipe.multilingual) and not self._train[use.corpus].languages.fits(direction)
                yield CorpusUse(corpus=use.corpus, tag=use.tag, reverse=reverse)

    def _direction_in_base(self, use: CorpusUse) -> LanguagePair | None:
        """Return the tuning's direction in which the base has read the corpus. None: it lacks that, or the corpus."""
        if use.corpus not in self._train:
            return None
        theirs = self._as_listed(use) if self._base.config.multilingual else self._base.manifest.languages
        return theirs.closest(self._directions)

    def _as_listed(self, use: CorpusUse) -> LanguagePair:
        """Return the direction in which a multilingual model reads the corpus."""
        stored = self._train[use.corpus].languages
        return stored.reversed() if use.reverse else stored

    def _replayed_part(self, use: CorpusUse) -> Dataset:
        direction = None
        if use.corpus in self._train:
            several = self._recipe.multilingual
            direction = self._as_listed(use).closest(self._directions) if several else self._direction_in_base(use)
        if direction is None:
            raise InputError(
                f"tuning.replayed names {use.corpus!r}, but the base has learned from no such corpus that is at hand "
                "and has the job's languages. Leave tuning.replayed out, and list any other corpus in data.train."
            )
        dataset = Dataset.of(use.corpus, self._train[use.corpus], direction, self._recipe.multilingual)
        tag = use.tag or dataset.corpus.source_tag
        return replace(dataset, tag=TAGS[self._tags.index(tag)]) if tag and tag in self._tags else dataset

    def _clean_sample(self, dataset: Dataset, size: int, heartbeat: Callable[[], None]) -> DatasetSample:
        """Return random pairs of the corpus, without those that the base's own cleaning would leave out."""
        assert self._origin  # or it would have learned from no corpus
        random = np.random.default_rng([self._recipe.training.seed, len(dataset.corpus)])
        numbers = random.choice(len(dataset.corpus), min(size, len(dataset.corpus)), replace=False)
        sample, cleaning = dataset.sample(sorted(numbers.tolist()), heartbeat), self._origin.data.cleaning
        if not cleaning.enabled:
            return sample
        verdicts = find_pairs_to_drop(dataset.name, sample.examples, dataset.corpus.languages, [], cleaning).reasons
        return DatasetSample(
            dataset, [pair for pair, dropped in zip(sample.examples, verdicts, strict=True) if not dropped]
        )

    def _validation_pairs(self, direction: LanguagePair, heartbeat: Callable[[], None]) -> DatasetSample | None:
        """Return some of the pairs on which the base validated, unless the tuning validates on the same corpus."""
        name, corpus, numbers = next(self._validation_corpora(direction), ("", None, []))
        if corpus is None or _has([subset.dataset for subset in self._own.valid], name, direction):
            return None
        stride = math.ceil(len(numbers) * len(self._shared) / _BASE_DOMAIN_PAIRS)
        return Dataset.of(name, corpus, direction, self._recipe.multilingual).sample(numbers[::stride], heartbeat)

    def _validation_corpora(self, direction: LanguagePair) -> Iterator[tuple[str, Corpus, Sequence[int]]]:
        """Yield each corpus of the direction that the base validated on, with its name and the numbers of the pairs."""
        if (origin := self._origin) is None:
            return
        for name, corpus in self._valid.items():
            is_language_model = not direction.source
            if is_language_model or corpus.languages.fits(direction) or corpus.languages.fits(direction.reversed()):
                yield name, corpus, range(len(corpus))
        if held_out := origin.data.held_out_pairs:
            for use in origin.data.uses():
                if self._direction_in_base(use) == direction:
                    corpus = self._train[use.corpus]
                    yield use.corpus, corpus, held_out_indices(len(corpus), held_out, origin.training.seed)


def _has(datasets: Iterable[Dataset], name: str, direction: LanguagePair) -> bool:
    return any(dataset.name == name and dataset.corpus.languages.same_as(direction) for dataset in datasets)


def _keys(subsets: Iterable[DatasetSample]) -> set[str]:
    return {source_key(example) for subset in subsets for example in subset.examples}


def _without(subsets: Iterable[DatasetSample], keys: set[str]) -> list[DatasetSample]:
    """Return the subsets without the examples of these keys, and without those that are then empty."""
    kept = (
        DatasetSample(dataset, [pair for pair in examples if source_key(pair) not in keys])
        for dataset, examples in subsets
    )
    return [subset for subset in kept if subset.examples]
