"""A job that waits for others: a sweep, a hardening that awaits its report, or a job at its gate.

A parent has no process. The reconciler calls its kind's `advance` about once a second, each time in one transaction.
Nothing is remembered between calls, so `advance` finds its children again by their roles.
"""

from collections.abc import Sequence
from typing import Protocol

from tolmach.ml.tasks.catalog import Catalog, StoredJob, StoredModel
from tolmach.ml.tasks.recipe import JobRecipe
from tolmach.ml.tasks.result import JsonObject


class ParentJob(Protocol):
    """What a parent may do to itself, to its children and to its model. Its own row is locked."""

    @property
    def catalog(self) -> Catalog:
        """The installation's corpora, models and jobs."""

    @property
    def job(self) -> StoredJob:
        """The parent as it is now."""

    def children(self) -> list[StoredJob]:
        """Return its children, the oldest first."""

    def start_child(self, recipe: JobRecipe, role: JsonObject) -> StoredJob:
        """Queue a child with this recipe and role."""

    def add_invalid_child(self, recipe: JobRecipe, role: JsonObject, error: str) -> StoredJob:
        """Record a child that has failed before it could start, and that can never be resumed."""

    def lock_child(self, child_id: str) -> StoredJob:
        """Lock a child, and return it as it is now. Lock several in the order of their ids."""

    def cancel_child(self, child_id: str) -> None:
        """Cancel a locked child that has not ended. A running one stops within seconds."""

    def set_role(self, child_id: str, role: JsonObject) -> None:
        """Replace the role of a child."""

    def record_resolved_recipe(self, resolved: JobRecipe) -> None:
        """Record the parent's resolved recipe, unless it has one."""

    def report_progress(self, step: int, fraction: float, best_score: float | None) -> None:
        """Record how far the parent has come."""

    def add_to_result(self, entries: JsonObject) -> None:
        """Add these keys to the parent's result."""

    def fail(self, error: str) -> None:
        """Fail the parent, and cancel its children."""

    def pin_model(self, reference: str) -> StoredModel:
        """Return the checkpoint that a reference stands for, and keep it from being pruned."""

    def set_version_checkpoint(self, checkpoint_id: str) -> None:
        """Make the parent's version stand for this checkpoint of one of its children."""

    def lock_version(self) -> int:
        """Keep the parent's model from serving another version meanwhile. Return the number of the parent's version."""

    def conclude_gate(self, verdict: JsonObject, promote: bool) -> None:
        """Store a gate's verdict with the parent's version, and serve that version if `promote` is true."""


def ensure_child(parent: ParentJob, role: JsonObject, recipe: JobRecipe) -> StoredJob:
    """Return the child that has this role, and start it with this recipe if there is none."""
    for child in parent.children():
        if has_role(child, role):
            return child
    return parent.start_child(recipe, role)


def has_role(child: StoredJob, role: JsonObject) -> bool:
    """Return whether the child's role has all of these keys, with these values."""
    return role.items() <= child.role.items()


def fail_if_any_failed(parent: ParentJob, children: Sequence[StoredJob], description: str) -> bool:
    """Fail the parent if one of these children has failed, and return whether it did.

    `description` names such a child at the start of a sentence, as in "The gate's attack".
    """
    for child in children:
        if child.state == "failed":
            parent.fail(f"{description} {child.id} failed, and resuming this job tries it again. {child.error}")
            return True
    return False
