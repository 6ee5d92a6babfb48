"""`tolmach workers`."""

from tolmach.cli.output import AsJson, show, table
from tolmach.client import Client


def workers(as_json: AsJson = False) -> None:
    """List the workers, and what they have free."""
    found = Client().workers()
    rows = [
        (
            worker["name"],
            worker["state"],
            f"{worker['free_gpus']} of {len(worker['gpus'])}",
            f"{worker['free_cpu_slots']} of {worker['cpu_slots']}",
            " ".join(worker["jobs"]) or None,
        )
        for worker in found
    ]
    show(found, as_json, table(("NAME", "STATE", "FREE GPUS", "FREE CPU SLOTS", "JOBS"), rows))
