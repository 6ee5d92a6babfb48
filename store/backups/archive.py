"""A backup is a zip archive of a home folder whose database is SQLite, whatever the installation's is."""

import json
import zipfile
from importlib.metadata import version

from tolmach.ml.core.archives import ZipArchive
from tolmach.store.errors import SetupError

FORMAT_VERSION = 1
MANIFEST, DATABASE, ADMIN_KEY, ARTIFACTS = "backup.json", "tolmach.db", "admin.key", "artifacts"


def write_manifest(archive: zipfile.ZipFile) -> None:
    archive.writestr(MANIFEST, json.dumps({"format_version": FORMAT_VERSION, "release": version("tolmach")}))


def require_readable(archive: ZipArchive) -> None:
    """Raise `SetupError` unless the archive is a backup in a format that this release knows."""
    not_a_backup = SetupError(f"{archive.name} is not a backup. Give a file that `tolmach backup` has made.")
    if not any(member.filename == DATABASE for member in archive.members):
        raise not_a_backup
    try:
        is_newer = json.loads(archive.read(MANIFEST))["format_version"] > FORMAT_VERSION
    except (LookupError, ValueError, TypeError, RecursionError):
        raise not_a_backup from None
    if is_newer:
        raise SetupError(f"{archive.name} is from a newer release of Tolmach. Upgrade to restore it.")
