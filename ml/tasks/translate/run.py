"""The `translate` job: a new corpus from a model and some text."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import Heartbeat, Report, Started
from tolmach.ml.core.folders import atomic_folder
from tolmach.ml.core.processes import stop_requests
from tolmach.ml.data.corpora.corpus import Corpus, Example
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.tasks.corpus_translator import CHUNK_SIZE, CorpusTranslator, SegmentCounter, SegmentOutput
from tolmach.ml.tasks.plan import Plan
from tolmach.ml.tasks.translate.recipe import BACK_TRANSLATION_TAG, NEW_CORPUS, PARTS, TranslateRecipe
from tolmach.ml.tasks.translate.result import TranslateResult
from tolmach.ml.training.devices import choose_device
from tolmach.ml.training.distributed.process_group import ProcessGroup
from tolmach.ml.translation.memory.index import IndexedMemory
from tolmach.ml.translation.results import Origin, WarningCode

_OUTPUTS = "outputs.json"
_FROM_MEMORY = "from_memory.json"  # the positions of the outputs that came from the memory, if any did
# Outputs with these warnings would teach a model something wrong. The values are the names in `result.dropped`.
_HARMFUL: dict[WarningCode, str] = {"incomplete": "cut_short", "untranslated": "untranslated"}


def translate(
    recipe: TranslateRecipe, plan: Plan, report: Report, process_group: ProcessGroup
) -> TranslateResult | None:
    """Translate the text and write the usable pairs as a corpus. Return None if asked to stop first."""
    heartbeat = Heartbeat(report)
    corpus = Corpus(plan.corpora[recipe.data.text])
    direction = recipe.choose_direction(ModelCheckpoint(plan.checkpoints[recipe.model]).signature(), corpus.manifest)
    corpus = corpus.starting_in(direction.source, recipe.data.text)
    if _earlier_part(plan, 0, raw=True):  # a corpus is of one kind throughout, even if the default has changed since
        recipe = recipe.model_copy(update={"raw": True})
    on_gpu = choose_device(recipe.resources.device, process_group).type == "cuda"
    memory = IndexedMemory(plan.memories[recipe.memory].read(heartbeat)) if recipe.memory else None
    translator = CorpusTranslator(
        recipe.model, recipe, recipe.search, direction, plan, on_gpu, heartbeat, memory=memory
    )
    plan.report_resolved_recipe(recipe, report)

    parts = _translate_parts(corpus, translator, plan, report)
    if parts is None:
        return None

    pair_filter = _PairFilter(translator.raw, heartbeat)
    pairs = pair_filter.usable_pairs(corpus, (output for part in parts for output in _read_part(part)))
    folder = plan.folder / NEW_CORPUS
    if recipe.purpose == "back_translation":
        new_corpus = Corpus.write(
            folder, (pair.reversed() for pair in pairs), direction.reversed(), BACK_TRANSLATION_TAG
        )
    else:
        new_corpus = Corpus.write(folder, pairs, direction)
    if len(new_corpus) == 0:
        advice = "Check 'format'." if "refused" in pair_filter.dropped else "Train the model for longer."
        raise InputError(f"No sentence has a usable translation: {dict(pair_filter.dropped)}. {advice}")
    return TranslateResult(
        corpus=recipe.name,
        pairs=len(new_corpus),
        dropped=pair_filter.dropped,
        engine=translator.engine,
        raw=translator.raw,
        warning_counts=dict(pair_filter.warning_counts.most_common()),
        from_memory=pair_filter.from_memory if recipe.memory else None,
    )


def _translate_parts(corpus: Corpus, translator: CorpusTranslator, plan: Plan, report: Report) -> list[Path] | None:
    """Translate the chunks that no earlier attempt has done. Return the folders of all, or None if asked to stop."""
    starts = range(0, len(corpus), CHUNK_SIZE)
    parts = {start: part for start in starts if (part := _earlier_part(plan, start, translator.raw))}
    already_done = sum(min(CHUNK_SIZE, len(corpus) - start) for start in parts)
    progress = SegmentCounter(report, len(corpus), already_done)
    report(Started(step=progress.done, fraction=progress.done / progress.total))
    with stop_requests() as stop:
        for start in [start for start in starts if start not in parts]:
            if stop.is_set():
                return None
            outputs = translator.translate(list(corpus.read(start, CHUNK_SIZE)))
            parts[start] = _part_folder(plan.folder, start, translator.raw)
            _write_part(parts[start], outputs)
            progress.add(len(outputs))
    return [parts[start] for start in starts]


def _part_folder(attempt: Path, start: int, raw: bool) -> Path:
    """Return the folder of a chunk's outputs, which is named for its place, its size and its kind."""
    return attempt / PARTS / f"{start}+{CHUNK_SIZE}{'' if raw else '-served'}"


def _earlier_part(plan: Plan, start: int, raw: bool) -> Path | None:
    """Return the folder in which an earlier attempt has stored this chunk's outputs, if any has."""
    parts = (_part_folder(attempt, start, raw) for attempt in plan.earlier_attempts)
    return next(filter(Path.is_dir, parts), None)


def _write_part(part: Path, outputs: list[SegmentOutput]) -> None:
    """Store for each output its text, whether it is complete and its warnings, or null if it was refused."""
    rows = [
        None if output.refusal else [output.text, "incomplete" not in output.warnings, *output.warnings]
        for output in outputs
    ]
    from_memory = [position for position, output in enumerate(outputs) if output.origin == "memory"]
    with atomic_folder(part) as draft:
        (draft / _OUTPUTS).write_text(json.dumps(rows))
        if from_memory:
            (draft / _FROM_MEMORY).write_text(json.dumps(from_memory))


def _read_part(part: Path) -> Iterator[SegmentOutput | None]:
    """Yield the outputs that `_write_part` has stored, with None for each that was refused."""
    from_memory = set(json.loads((part / _FROM_MEMORY).read_bytes())) if (part / _FROM_MEMORY).exists() else set()
    for position, row in enumerate(json.loads((part / _OUTPUTS).read_bytes())):
        if row is None:
            yield None
        else:
            text, complete, *warnings = row
            origin: Origin = "memory" if position in from_memory else "model"
            yield SegmentOutput(text, tuple(warnings) if complete else ("incomplete",), origin=origin)


@dataclass
class _PairFilter:
    """Keeps the pairs that a model can learn from, and counts the rest by cause."""

    raw: bool
    heartbeat: Heartbeat
    dropped: Counter[str] = field(default_factory=Counter)
    warning_counts: Counter[str] = field(default_factory=Counter)  # of the pairs that are kept
    from_memory: int = 0  # of those pairs

    def usable_pairs(self, corpus: Corpus, outputs: Iterable[SegmentOutput | None]) -> Iterator[Example]:
        """Yield each source with its output, unless that was refused (None), is faulty or is blank."""
        for example, output in zip(corpus, outputs, strict=True):
            self.heartbeat()
            if output is None:
                self.dropped["too_long" if self.raw else "refused"] += 1
            elif harms := [cause for code, cause in _HARMFUL.items() if code in output.warnings]:
                self.dropped[harms[0]] += 1
            elif not output.text.strip():
                self.dropped["blank"] += 1
            else:
                self.warning_counts.update(output.warnings)
                self.from_memory += output.origin == "memory"
                yield Example(example.line, example.source, output.text, fields=example.fields)
