"""`tolmach up`, `serve`, `worker`, `migrate` and `doctor`. Each imports its parts late, so that others start fast."""

from pathlib import Path
from typing import Annotated

import typer

from tolmach.cli.output import AsJson, show, table, tell

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 takes a free one.")]
DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8000


def up(host: Host = DEFAULT_HOST, port: Port = DEFAULT_PORT) -> None:
    """Start everything: the migrations, the API and a worker."""
    from tolmach.cli.parts import Parts

    with Parts(migrate=True) as parts:
        url = parts.start_api(host, port)
        parts.start_worker()
        tell(parts.dashboard_link(url))
        parts.wait()


def serve(host: Host = DEFAULT_HOST, port: Port = DEFAULT_PORT) -> None:
    """Start the API alone."""
    from tolmach.cli.parts import Parts

    with Parts() as parts:
        parts.start_api(host, port)
        parts.wait()


def worker(
    heartbeat_file: Annotated[
        Path | None, typer.Option(help="A file to touch every few seconds while all is well.")
    ] = None,
) -> None:
    """Start a worker alone."""
    from tolmach.cli.parts import Parts

    with Parts() as parts:
        parts.start_worker(heartbeat_file)
        tell("The worker is waiting for jobs.")
        parts.wait()


def migrate() -> None:
    """Bring the database to this release's schema."""
    from tolmach.cli.parts import Parts

    with Parts(migrate=True):
        tell("The database is up to date.")


def doctor(as_json: AsJson = False) -> None:
    """Check the database, broker, storage, devices and extras that a part started here would use."""
    from tolmach.cli.checkup import check_all
    from tolmach.store.installation import Store
    from tolmach.store.settings import ServiceSettings

    found = list(check_all(Store(ServiceSettings.from_environment())))
    show(found, as_json, table(("CHECK", "STATE", "DETAIL"), [list(own.values()) for own in found]))
    if failed := [own["check"] for own in found if own["state"] == "failed"]:
        raise SystemExit(f"These checks failed: {', '.join(failed)}.")
