"""One attempt of `tolmach run`, in processes that it starts or in those of the user's torchrun."""

import logging
import os
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tolmach.cli.output import show, tell
from tolmach.cli.progress import Bar, progress_bar
from tolmach.cli.run_folder import RunFolder
from tolmach.cli.run_inputs import file_endings, import_base_corpora, import_corpora, read_glossaries, read_memories
from tolmach.cli.summaries import activity, progress_note, summary
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import Event, EventLog, Failed, Outcome, Progressed, Saved, Stopped, Succeeded
from tolmach.ml.core.processes import imports_without_gc, stop_requests
from tolmach.ml.tasks.parsing import MAX_RECIPE_BYTES, parse_recipe
from tolmach.ml.tasks.plan import Plan
from tolmach.ml.tasks.recipe import JobRecipe
from tolmach.ml.tasks.table import get_task

_GO_ON = "Add --resume to go on from the last checkpoint."


def run_recipe(recipe_file: Path, out: Path, resume: bool, as_json: bool) -> None:
    """Run the recipe in the folder `out`, and print its result. Raise `InputError` unless it succeeds."""
    with recipe_file.open("rb") as file:
        recipe = parse_recipe(file.read(MAX_RECIPE_BYTES + 1))
    _require_no_service(recipe)
    if recipe.resources.device == "auto":
        _give_gpus()
    under_torchrun = "LOCAL_WORLD_SIZE" in os.environ
    outcome = _run_in_this_process(recipe, out, resume) if under_torchrun else _run_in_children(recipe, out, resume)
    match outcome:
        case Succeeded(result=result):
            tell(summary(recipe.kind, result))
            show(result, as_json, str(out / "best" if recipe.makes == "model" else out))
        case Failed(error=error):
            raise InputError(error)
        case Stopped():
            raise InputError(f"Stopped early. {_GO_ON}")


def _require_no_service(recipe: JobRecipe) -> None:
    """Raise `InputError` if only a service can run the recipe."""
    if not get_task(recipe.kind).runs_without_service:
        raise InputError(f"A job of the kind {recipe.kind!r} needs a service. Start one with `tolmach up`.")
    if get_task(recipe.kind).max_new_corpora(recipe):
        raise InputError("Only a service knows what a memory has gained. Name its file in data.train instead.")
    if recipe.has_gate:
        raise InputError("A gate needs a service, which knows what is served. Leave it out, or start `tolmach up`.")


def _give_gpus() -> None:
    """Give the job this machine's GPUs, as a worker would, so that it fails if it cannot use them."""
    from tolmach.scheduler.devices import installed_gpus

    if "CUDA_VISIBLE_DEVICES" not in os.environ and (gpus := installed_gpus()):
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(gpu["id"] for gpu in gpus.values())


def _run_in_children(recipe: JobRecipe, out: Path, resume: bool) -> Outcome:
    """Start the job's processes as a worker would, follow their events, and return how the job has ended."""
    from tolmach.workers.process import JobProcess, Node

    if recipe.resources.nodes > 1:
        raise InputError("For several machines, start `tolmach run` under torchrun on each, or submit to a service.")
    with _attempt(recipe, out, resume) as watcher, stop_requests() as stop:
        plan = _with_processes(watcher.plan, recipe.resources.processes, nodes=1)
        with closing(JobProcess(plan, Node())) as process:
            ended = False
            while not ended and not process.outcome:
                time.sleep(0.1)
                ended = process.has_ended()
                for event in process.new_events():
                    watcher.on_event(event)
                if stop.is_set():
                    signal.signal(signal.SIGINT, signal.default_int_handler)  # a second Ctrl-C does not wait
                    process.wind_down()
            if process.outcome or stop.is_set():
                return process.outcome or Stopped()
            return Failed(error=f"{process.cause_of_death()} {_GO_ON}")


def _run_in_this_process(recipe: JobRecipe, out: Path, resume: bool) -> Outcome | None:
    """Run as one of the processes of the user's torchrun. Return None if the outcome is the main process's to tell."""
    with imports_without_gc():
        from tolmach.ml.tasks.runner import LOG_FORMAT, run_job
        from tolmach.ml.training.distributed.process_group import ProcessGroup
        from tolmach.store.artifacts import log_name

    process_group = ProcessGroup.join()
    watchers: list[_Watcher] = []  # only the main process has one
    outcomes: list[Outcome] = []

    def begin() -> Plan:
        watcher = stack.enter_context(_attempt(recipe, out, resume))
        watchers.append(watcher)
        logging.basicConfig(filename=watcher.plan.folder / log_name(0), level=logging.INFO, format=LOG_FORMAT)
        return _with_processes(watcher.plan, process_group.local_size, process_group.size // process_group.local_size)

    def report(event: Event) -> None:
        EventLog(plan.folder, process_group.rank).append(event)
        for watcher in watchers:
            watcher.on_event(event)
        if isinstance(event, Outcome):
            outcomes.append(event)

    with ExitStack() as stack:
        plan = process_group.run_on_main(begin)
        if not run_job(plan, report, process_group) and not outcomes:
            return Failed(error=f"Another process of the job has ended. {_GO_ON}")
    return outcomes[0] if outcomes else None


def _with_processes(plan: Plan, processes: int, nodes: int) -> Plan:
    """Return the plan for the processes that there are, whatever the recipe or an earlier attempt says."""
    if processes * nodes > 1 and not get_task(plan.recipe.kind).allows_several_processes(plan.recipe):
        raise InputError("This job has one process. Start it without torchrun.")
    resources = plan.recipe.resources.model_copy(update={"processes": processes, "nodes": nodes})
    return plan.model_copy(update={"recipe": plan.recipe.model_copy(update={"resources": resources})})


@dataclass
class _Watcher:
    """Follows the events of one attempt, for the run's folder and for the progress bar."""

    folder: RunFolder
    plan: Plan
    bar: Bar
    best_score: float | None = None

    def on_event(self, event: Event) -> None:
        self.folder.record(event)
        match event:
            case Progressed():
                note = progress_note(self.plan.recipe.kind, event.step, event.eta_seconds, self.best_score)
                self.bar.show(event.fraction, note)
            case Saved(best=True):
                self.best_score = event.score


@contextmanager
def _attempt(recipe: JobRecipe, out: Path, resume: bool) -> Iterator[_Watcher]:
    """Take the run's folder, import the recipe's files and plan a new attempt. Clean up when the block ends."""
    languages = file_endings(recipe)
    folder = RunFolder(out, resume)
    try:
        corpora = import_corpora(recipe, languages, folder.imported)
        base_corpora = import_base_corpora(recipe, corpora, folder.imported)
        glossaries = read_glossaries(recipe, corpora)
        memories = read_memories(recipe, corpora, folder.imported)
        with progress_bar(activity(recipe.kind, recipe.name)) as bar:
            yield _Watcher(folder, folder.plan(recipe, corpora, base_corpora, glossaries, memories), bar)
    finally:
        folder.clean_up()
