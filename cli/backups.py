"""`tolmach backup` and `restore`. They work on the installation that the settings name, and need no service."""

from pathlib import Path

from tolmach.cli.output import tell


def backup(archive: Path) -> None:
    """Write the database and all artifacts to one zip archive. The service may keep running."""
    from tolmach.ml.tasks.plan import SCRATCH
    from tolmach.ml.training.checkpoints.manager import CHECKPOINTS
    from tolmach.store.backups.backup import back_up
    from tolmach.store.installation import Store
    from tolmach.store.settings import ServiceSettings
    from tolmach.store.sql import schema

    schema.require_current((store := Store(ServiceSettings.from_environment())).database)
    # Checkpoints are copied by their rows. One that has none yet is of no use.
    for key in back_up(store, archive, passing={SCRATCH, CHECKPOINTS}):
        tell(f"The installation has lost {key}, so the backup lacks it too.")
    print(archive)


def restore(archive: Path) -> None:
    """Fill an empty database and home folder from a backup. Start the service afterwards."""
    from tolmach.store.backups import restore as restoring
    from tolmach.store.installation import Store
    from tolmach.store.settings import ServiceSettings
    from tolmach.store.sql import schema

    database = (store := Store(ServiceSettings.from_environment())).database
    # Never an upgrade, of what may turn out to be an installation in use.
    (schema.migrate if schema.is_blank(database) else schema.require_current)(database)
    restoring.restore(store, archive)
    tell(f"Restored into {store.settings.home}. Jobs that were running go on from their last checkpoints.")
