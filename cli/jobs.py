"""`tolmach submit`, `tolmach jobs` and `tolmach workers`."""

from pathlib import Path
from typing import Annotated

import typer
import yaml

from tolmach.cli.output import AsJson, show, tell
from tolmach.cli.progress import progress_bar
from tolmach.cli.summaries import activity, progress_note, summary, version_summary
from tolmach.client import Client, JsonObject
from tolmach.ml.core.text_table import format_table

app = typer.Typer(help="List jobs, or inspect, cancel, resume or delete one.")

JobId = Annotated[str, typer.Argument(metavar="JOB")]
Follow = Annotated[bool, typer.Option("--follow", help="Wait for the job, with a progress bar.")]


def submit(recipe: Path, follow: Follow = False, as_json: AsJson = False) -> None:
    """Queue a recipe, and print the job's id."""
    client = Client()
    _print_job(client, client.submit(recipe), follow, as_json)


@app.callback(invoke_without_command=True)
def list_jobs(
    context: typer.Context,
    state: Annotated[str | None, typer.Option(help="List only the jobs in this state.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the jobs, the newest first."""
    if context.invoked_subcommand is None:
        jobs = Client().jobs(state=state)
        rows = [
            (
                job["id"],
                job["kind"],
                job["name"],
                job["state"],
                f"{job['progress']['fraction']:.0%}",
                _describe_waiting(job),
            )
            for job in jobs
        ]
        show(jobs, as_json, format_table(("ID", "KIND", "NAME", "STATE", "DONE", "WAITING"), rows))


@app.command("show")
def show_job(job_id: JobId, as_json: AsJson = False) -> None:
    """Print a job with its recipe and result."""
    job = Client().job(job_id)
    show(job, as_json, yaml.safe_dump(job, sort_keys=False, allow_unicode=True).rstrip())


@app.command("follow")
def follow_job(job_id: JobId, as_json: AsJson = False) -> None:
    """Wait for a job, with a progress bar."""
    client = Client()
    _print_job(client, client.job(job_id), follow=True, as_json=as_json)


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
    _print_job(client, client.resume(job_id), follow, as_json)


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


def workers(as_json: AsJson = False) -> None:
    """List the workers, and what they have free."""
    machines = Client().workers()
    rows = [
        (
            worker["name"],
            worker["state"],
            f"{worker['free_gpus']} of {len(worker['gpus'])}",
            f"{worker['free_cpu_slots']} of {worker['cpu_slots']}",
            " ".join(worker["jobs"]) or None,
        )
        for worker in machines
    ]
    show(machines, as_json, format_table(("NAME", "STATE", "FREE GPUS", "FREE CPU SLOTS", "JOBS"), rows))


def _print_job(client: Client, job: JsonObject, follow: bool, as_json: bool) -> None:
    """Print a job's id or its JSON. With `follow`, first wait for it and print a summary of its result."""
    if follow:
        tell(f"Following job {job['id']}. Ctrl-C leaves it running.")
        job = wait_with_progress(client, job)
        tell(summary(job["kind"], job["result"]))
        if job["version"]:
            tell(version_summary(job))
    show(job, as_json, job["id"])


def wait_with_progress(client: Client, job: JsonObject) -> JsonObject:
    """Wait for a job with a progress bar, and return it once it has succeeded."""
    with progress_bar(activity(job["kind"], job["name"])) as bar:

        def on_progress(current: JsonObject) -> None:
            progress = current["progress"]
            if current["state"] == "queued" or not progress["step"]:
                bar.show(progress["fraction"], _describe_waiting(current) or "preparing")
            else:
                bar.show(
                    progress["fraction"],
                    progress_note(job["kind"], progress["step"], progress["eta_seconds"], progress["best_score"]),
                )

        return client.wait(job["id"], on_progress=on_progress)


def _describe_waiting(job: JsonObject) -> str | None:
    """Return a job's place in the queue and why it waits, or None if it does not wait."""
    waiting = job["waiting"]
    return f"Number {waiting['position']} in line. {waiting['reason']}" if waiting else None
