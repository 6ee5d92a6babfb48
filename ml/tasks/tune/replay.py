"""How a tuning keeps what its base knew: which of the base's data it replays, and on which it measures forgetting.

A checkpoint's recipe names the corpora that it has learned from, with any that it replayed. Only those that the plan
offers for that very model are used, because an imported model's names may mean other corpora here.
"""

import math
from collections import defaultdict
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
from tolmach.ml.tasks.train.data_settings import TrainingCorpus
from tolmach.ml.tasks.train.preparation import ReplayData
from tolmach.ml.tasks.tune.inheritance import read_training_recipe
from tolmach.ml.tasks.tune.recipe import TuneRecipe, TuningSettings

# A caption model of 42.5 BLEU that was tuned on Tatoeba kept 40.7 with this share of replay, and 16.4 without.
_REPLAY_SHARE = 0.5
# Without replay, this share of the base's weights brought it back to 30.5, and cost 7.8 of its 23.6 on Tatoeba. With
# 0.3 it forgot more (23.6), and with 0.65 it kept little of what it had learned (11.0 on Tatoeba).
_INTERPOLATION = 0.5

# Of the base's corpora only a sample is read, so that a short tuning of a large model starts quickly.
_SAMPLE_PER_NEW_PAIR = 10
_MIN_SAMPLE = 30_000
_MAX_SAMPLE = 200_000
_MAX_BASE_VALID_PAIRS = 500  # of all directions together


class BaseData:
    """The corpora on which a tuning's base has trained and validated, in those directions that the tuning has too."""

    def __init__(
        self, recipe: TuneRecipe, plan: Plan, directions: list[LanguagePair], tags: list[str], split: DataSplit
    ) -> None:
        """Open the base's corpora. `directions`, `tags` and `split` are the tuning's."""
        self._recipe = recipe
        self._directions = directions
        self._tags = tags
        self._split = split

        self._base = ModelCheckpoint(plan.checkpoints[recipe.base])
        self._base_recipe = read_training_recipe(self._base)
        self._base_entries = self._base_recipe.learned_corpora() if self._base_recipe else []
        self._train_corpora = {name: Corpus(folder) for name, folder in plan.learned_from.get(recipe.base, {}).items()}
        self._valid_corpora = {name: Corpus(folder) for name, folder in plan.validated_on.get(recipe.base, {}).items()}
        base_directions = self._base.signature().directions
        self._shared_directions = [direction for direction in directions if direction.closest(base_directions)]

    # Choosing

    def resolve_settings(self) -> TuningSettings:
        """Return the recipe's `tuning`, with the automatic choices of replay and interpolation made."""
        requested = self._recipe.tuning
        replayable = list(self._find_replayable())
        # Without shuffling, every epoch would end on the base's data alone.
        tuning = with_defaults(requested, replay=_REPLAY_SHARE if self._recipe.training.shuffle else 0.0)
        tuning = with_defaults(tuning, replayed=replayable if tuning.replay else [])
        # Interpolation costs much of the gain, so it is only for knowledge that is wanted and that replay cannot keep.
        may_forget = requested.replay == 0 or requested.reinitialize or not self._shared_directions
        is_all_replayed = self._has_all_base_data() and (tuning.replay or not replayable)
        return with_defaults(tuning, interpolation=0.0 if may_forget or is_all_replayed else _INTERPOLATION)

    def _find_replayable(self) -> Iterator[TrainingCorpus]:
        """Yield the base's corpora that are available, suit the tuning, and are not among its own already."""
        for entry in self._base_entries:
            direction = self._direction_learned_from(entry)
            if direction is None or (entry.tag and entry.tag not in self._tags):
                continue
            if _contains(self._split.datasets, entry.corpus, direction):
                continue
            is_reversed = not self._train_corpora[entry.corpus].languages.fits(direction)
            reverse = is_reversed and self._recipe.multilingual is not None
            yield TrainingCorpus(corpus=entry.corpus, tag=entry.tag, reverse=reverse)

    def _direction_learned_from(self, entry: TrainingCorpus) -> LanguagePair | None:
        """Return the tuning's direction that the base has learned from this corpus.

        Return None if the tuning has no such direction, or if the corpus is not available.
        """
        corpus = self._train_corpora.get(entry.corpus)
        if corpus is None:
            return None
        if self._base.config.multilingual:
            return entry.direction_of(corpus.languages).closest(self._directions)
        return self._base.manifest.languages.closest(self._directions)

    def _has_all_base_data(self) -> bool:
        """Return whether all the data that the base's knowledge comes from is available."""
        if not self._base.family.from_scratch:
            return False
        # A tuning that has interpolated, or is from before replay, knows more than its recipe's corpora taught it.
        if isinstance(self._base_recipe, TuneRecipe) and self._base_recipe.tuning.interpolation != 0:
            return False
        return all(entry.corpus in self._train_corpora for entry in self._base_entries)

    # Reading

    def read(self, settings: TuningSettings, heartbeat: Callable[[], None]) -> ReplayData:
        """Return samples of the corpora to replay, and some of the base's validation pairs.

        A source that the tuning's own data has is left out of both, so that the base never contradicts a correction.
        """
        entries = resolved_value(settings.replayed) if settings.replay else []
        datasets = [self._open_replayed(entry) for entry in entries]
        sample_size = min(max(_SAMPLE_PER_NEW_PAIR * self._split.train_size, _MIN_SAMPLE), _MAX_SAMPLE)
        train = [self._draw_clean_sample(dataset, sample_size // len(datasets), heartbeat) for dataset in datasets]
        train = _without_corrected_pairs(train, heartbeat)
        valid = []
        for direction in self._shared_directions:
            if sample := self._read_validation_pairs(direction, heartbeat):
                valid.append(sample)
        if not (train or valid):
            return ReplayData()

        new_sources = self._split.learned_keys(_source_keys([*train, *valid]))
        valid_sources = _source_keys([*valid, *self._split.valid])
        return ReplayData(
            share=resolved_value(settings.replay),
            train=_without_sources(train, new_sources | valid_sources),
            valid=_without_sources(valid, new_sources),
        )

    def _open_replayed(self, entry: TrainingCorpus) -> Dataset:
        """Return a corpus of `tuning.replayed` in its direction and with its tag. Refuse one that is not the base's."""
        corpus = self._train_corpora.get(entry.corpus)
        if corpus is not None and self._recipe.multilingual:
            direction = entry.direction_of(corpus.languages).closest(self._directions)
        else:
            direction = self._direction_learned_from(entry)
        if corpus is None or direction is None:
            raise InputError(
                f"tuning.replayed names {entry.corpus!r}, but the base has learned from no such corpus that is at hand "
                "and has the job's languages. Leave tuning.replayed out, and list any other corpus in data.train."
            )
        dataset = Dataset.of(entry.corpus, corpus, direction, self._recipe.multilingual)
        tag = entry.tag or dataset.corpus.source_tag
        if tag and tag in self._tags:
            return replace(dataset, tag=TAGS[self._tags.index(tag)])
        return dataset

    def _draw_clean_sample(self, dataset: Dataset, size: int, heartbeat: Callable[[], None]) -> DatasetSample:
        """Return up to `size` random pairs of a dataset, without those that the base's own cleaning would drop."""
        assert self._base_recipe  # or the base would have learned from no corpus
        num_pairs = len(dataset.corpus)
        random = np.random.default_rng([self._recipe.training.seed, num_pairs])
        indices = random.choice(num_pairs, min(size, num_pairs), replace=False)
        sample = dataset.sample(sorted(indices.tolist()), heartbeat)
        cleaning = self._base_recipe.data.cleaning
        if not cleaning.enabled:
            return sample
        reasons = find_pairs_to_drop(dataset.name, sample.examples, dataset.corpus.languages, [], cleaning).reasons
        clean = [example for example, reason in zip(sample.examples, reasons, strict=True) if not reason]
        return DatasetSample(dataset, clean)

    def _read_validation_pairs(self, direction: LanguagePair, heartbeat: Callable[[], None]) -> DatasetSample | None:
        """Return some of the pairs on which the base validated, unless the tuning validates on the same corpus."""
        validation = self._find_validation_pairs(direction)
        if validation is None:
            return None
        name, corpus, indices = validation
        if _contains([sample.dataset for sample in self._split.valid], name, direction):
            return None
        stride = math.ceil(len(indices) * len(self._shared_directions) / _MAX_BASE_VALID_PAIRS)
        return Dataset.of(name, corpus, direction, self._recipe.multilingual).sample(indices[::stride], heartbeat)

    def _find_validation_pairs(self, direction: LanguagePair) -> tuple[str, Corpus, Sequence[int]] | None:
        """Return where the base's validation pairs of a direction are: a corpus's name, that corpus, and indices."""
        if self._base_recipe is None:
            return None
        is_language_model = not direction.source
        for name, corpus in self._valid_corpora.items():
            if is_language_model or corpus.languages.fits(direction) or corpus.languages.fits(direction.reversed()):
                return name, corpus, range(len(corpus))
        data, seed = self._base_recipe.data, self._base_recipe.training.seed
        if data.held_out_pairs:
            for entry in data.train_entries():
                if self._direction_learned_from(entry) == direction:
                    corpus = self._train_corpora[entry.corpus]
                    return entry.corpus, corpus, held_out_indices(len(corpus), data.held_out_pairs, seed)
        return None


def _contains(datasets: Iterable[Dataset], name: str, direction: LanguagePair) -> bool:
    """Return whether one of the datasets is the corpus of this name, read in this direction."""
    return any(dataset.name == name and dataset.corpus.languages.same_as(direction) for dataset in datasets)


def _without_corrected_pairs(samples: list[DatasetSample], heartbeat: Callable[[], None]) -> list[DatasetSample]:
    """Return the samples, of which the newest comes first, without the sources that a later one took from a memory.

    A memory's newest entry wins, so neither an older entry nor an older corpus may teach its source again.
    """
    remaining = []
    corrected: dict[str, set[str]] = defaultdict(set)  # by direction
    for sample in samples:
        corpus = sample.dataset.corpus
        keys = corrected[str(corpus.languages)]
        remaining += _without_sources([sample], keys) if keys else [sample]
        if corpus.manifest.memory_id:
            for example in corpus:
                heartbeat()
                keys.add(source_key(example))
    return remaining


def _source_keys(samples: Iterable[DatasetSample]) -> set[str]:
    return {source_key(example) for sample in samples for example in sample.examples}


def _without_sources(samples: Iterable[DatasetSample], keys: set[str]) -> list[DatasetSample]:
    """Return the samples without the examples whose sources have these keys. A sample that is left empty is dropped."""
    remaining = []
    for sample in samples:
        examples = [example for example in sample.examples if source_key(example) not in keys]
        if examples:
            remaining.append(DatasetSample(sample.dataset, examples))
    return remaining
