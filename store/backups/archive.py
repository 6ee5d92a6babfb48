"""A backup is a zip archive of a home folder whose database is SQLite, whatever the installation's is."""

import json
import zipfile
from importlib.metadata import version

from tolmach.store.errors import SetupError

FORMAT_VERSION = 1
MANIFEST, DATABASE, ADMIN_KEY, ARTIFACTS = "backup.json", "tolmach.db", "admin.key", "artifacts"


def write_manifest(archive: zipfile.ZipFile) -> None:
    archive.writestr(MANIFEST, json.dumps({"format_version": FORMAT_VERSION, "release": version("tolmach")}))


def require_readable(archive: zipfile.ZipFile) -> None:
    try:
        archive.getinfo(DATABASE)
        newer = json.loads(archive.read(MANIFEST))["format_version"] > FORMAT_VERSION
    except (LookupError, ValueError, TypeError):
        raise SetupError(f"{archive.filename} is not a backup. Give a file that `tolmach backup` has made.") from None
    if newer:
        raise SetupError(f"{archive.filename} is from a newer release of Tolmach. Upgrade to restore it.")
