"""`tolmach submit` and `tolmach jobs`."""

from pathlib import Path
from typing import Annotated

import typer
import yaml

from tolmach.cli.output import AsJson, show, table, tell
from tolmach.cli.progress import activity, progress_bar, progress_note
from tolmach.cli.summaries import summary, version_summary
from tolmach.client import Client, Document

app = typer.Typer(help="Inspect and steer jobs. Alone, lists them.")

JobId = Annotated[str, typer.Argument(metavar="JOB")]
Follow = Annotated[bool, typer.Option("--follow", help="Wait for the job, with a progress bar.")]


def submit(recipe: Path, follow: Follow = False, as_json: AsJson = False) -> None:
    """Queue a recipe, and print the job's id."""
    client = Client()
    _announce(client, client.submit(recipe), follow, as_json)


@app.callback(invoke_without_command=True)
def list_jobs(
    context: typer.Context,
    state: Annotated[str | None, typer.Option(help="Only jobs in this state.")] = None,
    as_json: AsJson = False,
) -> None:
    if context.invoked_subcommand is None:
        jobs = Client().jobs(state=state)
        rows = [
            (j["id"], j["kind"], j["name"], j["state"], f"{j['progress']['fraction']:.0%}", _waiting(j)) for j in jobs
        ]
        show(jobs, as_json, table(("ID", "KIND", "NAME", "STATE", "DONE", "WAITING"), rows))


@app.command("show")
def show_job(job_id: JobId, as_json: AsJson = False) -> None:
    """Print a job with its recipe and result."""
    job = Client().job(job_id)
    show(job, as_json, yaml.safe_dump(job, sort_keys=False, allow_unicode=True).rstrip())


@app.command("follow")
def follow_job(job_id: JobId, as_json: AsJson = False) -> None:
    """Wait for a job, with a progress bar."""
    client = Client()
    _announce(client, client.job(job_id), True, as_json)


@app.command()
def logs(job_id: JobId) -> None:
    """Print a job's log."""
    print(Client().logs(job_id), end="")


@app.command()
def cancel(job_id: JobId, as_json: AsJson = False) -> None:
    """Stop a job. It keeps its checkpoints."""
    job = Client().cancel(job_id)
    show(job, as_json, f"Job {job_id} is {'cancelled' if job['state'] == 'cancelled' else 'stopping'}.")


@app.command()
def resume(job_id: JobId, follow: Follow = False, as_json: AsJson = False) -> None:
    """Go on with a failed or cancelled job, from its last checkpoint."""
    client = Client()
    _announce(client, client.resume(job_id), follow, as_json)


@app.command()
def delete(job_id: JobId) -> None:
    """Delete a job that has ended, with its curves, logs and artifacts."""
    Client().delete_job(job_id)
    tell(f"Deleted job {job_id}.")


@app.command()
def free(job_id: JobId, as_json: AsJson = False) -> None:
    """Delete the checkpoints of a job, its trials and its controls that no version stands for."""
    freed = Client().free_checkpoints(job_id)
    kept = f"Kept {freed['kept']:,} that a version stands for, or that are still needed."
    show(freed, as_json, f"Deleted {freed['deleted']:,} of the checkpoints. {kept}")


def _announce(client: Client, job: Document, follow: bool, as_json: bool) -> None:
    if follow:
        tell(f"Following job {job['id']}. Ctrl-C leaves it running.")
        job = wait_with_progress(client, job)
        tell(summary(job["kind"], job["result"]))
        if job["version"]:
            tell(version_summary(job))
    show(job, as_json, job["id"])


def wait_with_progress(client: Client, job: Document) -> Document:
    with progress_bar(activity(job["kind"], job["name"])) as bar:

        def on_progress(now: Document) -> None:
            progress = now["progress"]
            if now["state"] == "queued" or not progress["step"]:
                bar.show(progress["fraction"], _waiting(now) or "preparing")
            else:
                bar.show(
                    progress["fraction"],
                    progress_note(job["kind"], progress["step"], progress["eta_seconds"], progress["best_score"]),
                )

        return client.wait(job["id"], on_progress=on_progress)


def _waiting(job: Document) -> str | None:
    waiting = job["waiting"]
    return f"Number {waiting['position']} in line. {waiting['reason']}" if waiting else None
