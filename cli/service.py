"""The operator's commands: `up`, `serve`, `worker`, `migrate`, `doctor`, `backup` and `restore`.

They work on the installation that the settings name. Each imports what it needs late, so that the other commands start
fast.
"""

from pathlib import Path
from typing import Annotated

import typer

from tolmach.cli.output import AsJson, show, tell
from tolmach.ml.core.text_table import format_table

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 takes a free one.")]
DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000


def up(host: Host = DEFAULT_HOST, port: Port = DEFAULT_PORT) -> None:
    """Start everything: the migrations, the API and a worker."""
    from tolmach.cli.service_runner import ServiceRunner

    with ServiceRunner(migrate=True) as runner:
        url = runner.start_api(host, port)
        runner.start_worker()
        tell(runner.dashboard_invitation(url))
        runner.wait()


def serve(host: Host = DEFAULT_HOST, port: Port = DEFAULT_PORT) -> None:
    """Start the API alone."""
    from tolmach.cli.service_runner import ServiceRunner

    with ServiceRunner() as runner:
        runner.start_api(host, port)
        runner.wait()


def worker(
    heartbeat_file: Annotated[
        Path | None, typer.Option(help="A file to touch every few seconds while all is well.")
    ] = None,
) -> None:
    """Start a worker alone."""
    from tolmach.cli.service_runner import ServiceRunner

    with ServiceRunner() as runner:
        runner.start_worker(heartbeat_file)
        tell("The worker is waiting for jobs.")
        runner.wait()


def migrate() -> None:
    """Bring the database to this release's schema."""
    from tolmach.cli.service_runner import ServiceRunner

    with ServiceRunner(migrate=True):
        tell("The database is up to date.")


def doctor(as_json: AsJson = False) -> None:
    """Check the database, the broker, the storage, the devices and the extras that a service here would use."""
    from tolmach.cli.doctor import check_all
    from tolmach.store.installation import Store
    from tolmach.store.settings import ServiceSettings

    results = list(check_all(Store(ServiceSettings.from_environment())))
    rows = [(result["check"], result["state"], result["detail"]) for result in results]
    show(results, as_json, format_table(("CHECK", "STATE", "DETAIL"), rows))
    if failed := [result["check"] for result in results if result["state"] == "failed"]:
        raise SystemExit(f"These checks failed: {', '.join(failed)}.")


def backup(archive: Path) -> None:
    """Write the database and all artifacts to one zip archive. The service may keep running."""
    from tolmach.ml.tasks.plan import SCRATCH
    from tolmach.ml.training.checkpoints.manager import CHECKPOINTS
    from tolmach.store.backups.backup import back_up
    from tolmach.store.installation import Store
    from tolmach.store.settings import ServiceSettings
    from tolmach.store.sql import schema

    store = Store(ServiceSettings.from_environment())
    schema.require_current(store.database)
    # Checkpoints are copied by their rows. One that has none yet is of no use.
    for key in back_up(store, archive, skipped_folders={SCRATCH, CHECKPOINTS}):
        tell(f"The installation has lost {key}, so the backup lacks it too.")
    print(archive)


def restore(archive: Path) -> None:
    """Fill an empty database and home folder from a backup. Start the service afterwards."""
    from tolmach.store.backups.restore import restore_backup
    from tolmach.store.installation import Store
    from tolmach.store.settings import ServiceSettings
    from tolmach.store.sql import schema

    store = Store(ServiceSettings.from_environment())
    if schema.is_blank(store.database):
        schema.migrate(store.database)
    else:  # it may turn out to be an installation in use, which must not be upgraded by the way
        schema.require_current(store.database)
    restore_backup(store, archive)
    tell(f"Restored into {store.settings.home}. Jobs that were running go on from their last checkpoints.")
