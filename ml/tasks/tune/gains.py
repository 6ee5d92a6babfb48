"""A tuning on what a translation memory has gained.

At submission, the gained entries are stored as corpora, and the recipe is completed with their names. From then on it
is an ordinary tuning behind a gate, so lineage, screening, replay, deletion and erasure need to know of no memory.
"""

import hashlib
import secrets
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import errors_at
from tolmach.ml.data.corpora.overlap import sentence_key
from tolmach.ml.tasks.catalog import Installation, NamedMemory, StoredEntry
from tolmach.ml.tasks.result import JsonObject
from tolmach.ml.tasks.tune.recipe import TuneRecipe

MAX_CORPORA = 3  # to train on, to validate on and to judge on
# A submission runs in a transaction, so it copies no more than this.
MAX_ENTRIES = 100_000
MAX_CHARACTERS = 30_000_000

MIN_SOURCES_TO_HOLD_OUT = 300
# A gate needs 50 sentences, and leaves out those that have a near duplicate among the rest.
_MIN_GATE_SOURCES, _MAX_GATE_SOURCES = 100, 1000
_MIN_VALID_SOURCES, _MAX_VALID_SOURCES = 50, 500


def tune_on_gains(recipe: TuneRecipe, memory_name: str, installation: Installation) -> JsonObject:
    """Store what the memory has gained as corpora. Return the values, by path, that make the recipe name those."""
    memory = _find_memory(recipe, memory_name, installation)
    since = None
    if recipe.data.since:
        with errors_at("data.since"):
            since = installation.submitted_at(recipe.data.since)
    learned = _Learned.by_base(recipe.base, memory, installation)
    with errors_at("data.memory"):
        with closing(installation.memory_entries(memory.name, since, except_from=learned.corpora)) as entries:
            gains = _within_limits((entry for entry in entries if not learned.has(entry)), memory)
        if not gains:
            raise InputError(_describe_no_gain(recipe, memory))
        new_sources = {sentence_key(entry.source) for entry in gains if learned.is_new(entry)}
        part_of_source = _hold_out(new_sources, recipe, memory)

    parts: dict[str, list[StoredEntry]] = {}
    for entry in gains:
        parts.setdefault(part_of_source.get(sentence_key(entry.source), "train"), []).append(entry)
    prefix = f"{memory.name[:40]}-{datetime.now(UTC):%Y%m%d}-{secrets.token_hex(3)}"
    for part, part_entries in parts.items():
        installation.add_corpus_of_memory(f"{prefix}-{part}", memory, part_entries)

    others = [entry.model_dump(exclude_unset=True) for entry in recipe.data.train_entries()]
    values: JsonObject = {"data.memory": None, "data.since": None}
    values["data.train"] = [f"{prefix}-train", *others] if others else f"{prefix}-train"
    paths = {"valid": "data.valid", "test": "gate.better_on"}
    return values | {path: f"{prefix}-{part}" for part, path in paths.items() if part in parts}


def _find_memory(recipe: TuneRecipe, name: str, installation: Installation) -> NamedMemory:
    """Return the memory, and refuse one of a direction that the base does not translate."""
    with errors_at("base"):
        signature = installation.model(recipe.base).signature
        signature.require_translator(recipe.base)
    with errors_at("data.memory"):
        memory = installation.memory(name)
        if not signature.has_direction(memory.languages):
            raise InputError(
                f"The memory {name!r} is {memory.languages}, but {recipe.base} translates {signature}. Name a base "
                "of the memory's languages."
            )
    return memory


@dataclass(frozen=True)
class _Learned:
    """What a model and its bases have learned of one memory."""

    corpora: list[str]  # all that they have trained on, which may have filled the memory
    pairs: dict[tuple[str, str], datetime]  # that tunings have taken from the memory, and when they last did
    sources: set[str]  # the keys of those pairs' sources
    taken_at: datetime | None  # when the latest tuning took any

    @classmethod
    def by_base(cls, base: str, memory: NamedMemory, installation: Installation) -> "_Learned":
        """Read those of the base's training corpora that were taken from the memory."""
        names = [name for ancestor in installation.lineage(installation.model(base)) for name in ancestor.corpora]
        pairs: dict[tuple[str, str], datetime] = {}
        for name in sorted(set(names), key=installation.corpus_created_at):
            corpus = installation.corpus(name)
            if corpus.manifest.memory_id == memory.id:
                taken_at = installation.corpus_created_at(name)
                pairs.update(((example.source, example.target), taken_at) for example in corpus)
        return cls(names, pairs, {sentence_key(source) for source, _ in pairs}, max(pairs.values(), default=None))

    def has(self, entry: StoredEntry) -> bool:
        """Return whether the entry has been learned. One that has gone back to an earlier target since has not."""
        taken_at = self.pairs.get((entry.source, entry.target))
        return taken_at is not None and entry.stored_at <= taken_at

    def is_new(self, entry: StoredEntry) -> bool:
        """Return whether the entry may be held out: it corrects no learned one, and has not been held out before."""
        is_recent = self.taken_at is None or entry.stored_at > self.taken_at
        return is_recent and sentence_key(entry.source) not in self.sources


def _within_limits(entries: Iterable[StoredEntry], memory: NamedMemory) -> list[StoredEntry]:
    """Return the entries as a list, and raise `InputError` as soon as they prove too many."""
    gains = []
    num_characters = 0
    for entry in entries:
        gains.append(entry)
        num_characters += len(entry.source) + len(entry.target)
        if len(gains) > MAX_ENTRIES or num_characters > MAX_CHARACTERS:
            raise InputError(
                f"A tuning takes at most {MAX_ENTRIES:,} entries and {MAX_CHARACTERS:,} characters from a memory, but "
                f"{memory.name!r} has gained more. Give data.since a recent version, or tune on the corpora that have "
                "filled the memory first."
            )
    return gains


def _describe_no_gain(recipe: TuneRecipe, memory: NamedMemory) -> str:
    if not memory.size:
        return f"The memory {memory.name!r} has no entries. Add some first."
    since = f" since {recipe.data.since}" if recipe.data.since else ""
    return (
        f"The memory {memory.name!r} has gained nothing{since} that {recipe.base} has not learned already. Tune when "
        "it has new entries."
    )


def _hold_out(sources: set[str], recipe: TuneRecipe, memory: NamedMemory) -> dict[str, str]:
    """Return `test` or `valid` for each source that is held out, where the recipe names no corpus for that.

    A hash orders the sources, so submitting a recipe again is no new draw at the gate.
    """
    needs_test = not (recipe.gate and recipe.gate.better_on)
    needs_valid = not recipe.data.valid and recipe.data.held_out_pairs is None
    if len(sources) < MIN_SOURCES_TO_HOLD_OUT:
        if needs_test:
            raise InputError(
                f"The memory {memory.name!r} has gained {len(sources):,} new sources, but it takes "
                f"{MIN_SOURCES_TO_HOLD_OUT} to hold some out for the gate. Wait for more, or name a test corpus in "
                "gate.better_on. Translations with the memory use its entries without any tuning."
            )
        return {}
    num_test = min(max(len(sources) // 10, _MIN_GATE_SOURCES), _MAX_GATE_SOURCES) if needs_test else 0
    num_valid = min(max(len(sources) // 20, _MIN_VALID_SOURCES), _MAX_VALID_SOURCES) if needs_valid else 0
    shuffled = sorted(sources, key=lambda source: hashlib.sha256(source.encode()).digest())
    return dict.fromkeys(shuffled[:num_test], "test") | dict.fromkeys(shuffled[num_test:][:num_valid], "valid")
