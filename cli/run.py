"""`tolmach run`: a job on files, in this process, with no service."""

import logging
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from tolmach.cli.corpora import dropped_pairs
from tolmach.cli.jobs import summary
from tolmach.cli.output import AsJson, show, tell
from tolmach.cli.progress import Bar, progress_bar, training_note
from tolmach.errors import TolmachError
from tolmach.ml.corpora.importing import import_aligned
from tolmach.ml.corpora.lines import Limits, TextFile
from tolmach.ml.corpora.stored import Languages
from tolmach.ml.events import Event, EventLog, Failed, Progressed, Saved, Succeeded
from tolmach.ml.jobs.plan import SCRATCH, Plan
from tolmach.ml.recipes.parsing import MAX_RECIPE_BYTES, parse_recipe


def run(
    recipe_file: Annotated[Path, typer.Argument(metavar="RECIPE")],
    out: Annotated[Path, typer.Option(help="A new or empty folder for checkpoints, events and the log.")],
    as_json: AsJson = False,
) -> None:
    """Run a recipe without a service.

    Its corpora are paths without their endings. `data: {train: data/train, source_language: de,
    target_language: en}` reads data/train.de and data/train.en, or those with .gz added.
    """
    with recipe_file.open("rb") as file:
        recipe = parse_recipe(file.read(MAX_RECIPE_BYTES + 1))
    if not (recipe.data.source_language and recipe.data.target_language):
        raise TolmachError("Give the recipe data.source_language and data.target_language: the endings of its files.")
    languages = Languages(source=recipe.data.source_language, target=recipe.data.target_language)
    if out.exists() and any(out.iterdir()):
        raise TolmachError(f"{out} is not empty. Give --out a new folder, so that nothing is overwritten.")
    reuse = recipe.tokenizer.reuse
    try:
        corpora = {
            prefix: _import(prefix, languages, out / SCRATCH / field) for field, prefix in recipe.data.corpora().items()
        }
        verdict = _run(
            Plan(recipe=recipe, folder=out, corpora=corpora, checkpoints={reuse: Path(reuse)} if reuse else {})
        )
    finally:
        shutil.rmtree(out / SCRATCH, ignore_errors=True)
    if not isinstance(verdict, Succeeded):
        raise TolmachError(verdict.error if verdict else f"Stopped early. The checkpoints so far are in {out}.")
    tell(summary(verdict.result))
    show(verdict.result, as_json, str(out / "best"))


def _import(prefix: str, languages: Languages, folder: Path) -> Path:
    files = []
    for language in (languages.source, languages.target):
        names = [f"{prefix}.{language}", f"{prefix}.{language}.gz"]
        if not (found := [name for name in names if Path(name).is_file()]):
            raise TolmachError(
                f"Found neither {names[0]} nor {names[1]}. Name a corpus by its path without the ending."
            )
        files.append(TextFile(Path(found[0]), found[0]))
    corpus, report = import_aligned(files[0], files[1], languages, folder, Limits())
    tell(f"{prefix}: {len(corpus):,} pairs. {dropped_pairs(report.model_dump())}".rstrip())
    return folder


def _run(plan: Plan) -> Succeeded | Failed | None:
    from tolmach.ml.jobs.running import run_job

    logging.basicConfig(
        filename=plan.folder / "log.txt", level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s"
    )
    with progress_bar(f"Training {plan.recipe.name}") as bar:
        watcher = _Watcher(plan.folder, bar)
        run_job(plan, watcher.report)
    return watcher.verdict


@dataclass
class _Watcher:
    folder: Path
    bar: Bar
    best_score: float | None = None
    verdict: Succeeded | Failed | None = None

    def report(self, event: Event) -> None:
        EventLog(self.folder).append(event)
        match event:
            case Progressed():
                self.bar.show(event.fraction, training_note(event.step, event.eta_seconds, self.best_score))
            case Saved(best=True):
                self.best_score = event.score
                (link := self.folder / ".best").symlink_to(event.path)
                link.replace(self.folder / "best")
            case Succeeded() | Failed():
                self.verdict = event
