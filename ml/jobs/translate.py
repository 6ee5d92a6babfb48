"""The `translate` job: a new corpus from a model and some text."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tolmach.ml.checkpoints.folder import Checkpoint
from tolmach.ml.corpora.stored import Corpus, Example
from tolmach.ml.devices import choose_device
from tolmach.ml.distributed.team import Team
from tolmach.ml.errors import InputError
from tolmach.ml.events import Pulse, Report, Started
from tolmach.ml.folders import atomic_folder
from tolmach.ml.jobs.bulk import CHUNK, BulkTranslator, Tally
from tolmach.ml.jobs.plan import NEW_CORPUS, PARTS, Plan
from tolmach.ml.jobs.stopping import stop_requests
from tolmach.ml.recipes.translation import BACK_TRANSLATION_TAG, TranslateRecipe

_OUTPUTS = "outputs.json"


def translate(recipe: TranslateRecipe, plan: Plan, report: Report, team: Team) -> dict[str, Any] | None:
    checkpoint = Checkpoint(plan.checkpoints[recipe.model])
    corpus, on_gpu = Corpus(plan.corpora[recipe.data.text]), choose_device(recipe.resources.device, team).type == "cuda"
    languages = recipe.direction(checkpoint.scope(), corpus.manifest)
    corpus = corpus.starting_in(languages.source, recipe.data.text)
    translator = BulkTranslator(checkpoint, languages, recipe.search, on_gpu, plan, Pulse(report))
    plan.announce(recipe, report)

    # Each chunk's outputs lie in a folder that is named for its place and size, and that appears whole.
    parts = {start: _earlier_part(plan, start) for start in range(0, len(corpus), CHUNK)}
    tally = Tally(report, len(corpus), sum(min(CHUNK, len(corpus) - start) for start in parts if parts[start]))
    report(Started(step=tally.done, fraction=tally.done / tally.total))
    with stop_requests() as stop:
        for start in [start for start in parts if not parts[start]]:
            if stop.is_set():
                return None
            found = translator.translate(list(corpus.read(start, CHUNK)))
            parts[start] = part = _part(plan.folder, start)
            with atomic_folder(part) as draft:
                (draft / _OUTPUTS).write_text(
                    json.dumps([[own[0].text, own[0].complete] if own else None for own in found])
                )
            tally.add(len(found))

    backwards, dropped = recipe.purpose == "back_translation", Counter[str]()
    pairs = _pairs(corpus, [part for part in parts.values() if part], dropped, Pulse(report))
    made = Corpus.write(
        plan.folder / NEW_CORPUS,
        (pair.reversed() for pair in pairs) if backwards else pairs,
        languages.reversed() if backwards else languages,
        BACK_TRANSLATION_TAG if backwards else None,
    )
    if len(made) == 0:
        raise InputError(f"No sentence has a usable translation: {dict(dropped)}. Train the model for longer.")
    return {"corpus": recipe.name, "pairs": len(made), "dropped": dict(dropped), "engine": translator.engine}


def _part(attempt: Path, start: int) -> Path:
    return attempt / PARTS / f"{start}+{CHUNK}"


def _earlier_part(plan: Plan, start: int) -> Path | None:
    return next((part for attempt in plan.earlier_attempts if (part := _part(attempt, start)).is_dir()), None)


def _pairs(corpus: Corpus, parts: list[Path], dropped: Counter[str], pulse: Pulse) -> Iterator[Example]:
    """Without those that would teach a model something wrong."""
    outputs = (output for part in parts for output in json.loads((part / _OUTPUTS).read_bytes()))
    for example, output in zip(corpus, outputs, strict=True):
        pulse()
        if (
            fault := "too_long"
            if output is None
            else "cut_short"
            if not output[1]
            else not output[0].strip() and "blank"
        ):
            dropped[fault] += 1
        else:
            yield Example(example.line, example.source, output[0], fields=example.fields)
