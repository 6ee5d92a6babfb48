"""Finding the checkpoint in what a user hands over: a zip archive, a checkpoint, or the output of `tolmach run`."""

import zipfile
from pathlib import Path, PurePosixPath

from tolmach.ml.core.archives import SizeLimit, member_name, open_zip
from tolmach.ml.core.errors import InputError
from tolmach.ml.training.checkpoints.checkpoint import FOR_SERVING, IF_IT_HAS_THEM, MANIFEST, METADATA

NEEDED = (MANIFEST, METADATA, *FOR_SERVING)
OPTIONAL = IF_IT_HAS_THEM
_MAX_INFLATION, _SLACK_BYTES = 10, 50_000_000  # weights hardly compress


def checkpoint_folder(folder: Path) -> Path:
    """Return the best checkpoint of a folder that `tolmach run` has written, or else the folder itself."""
    return folder / "best" if (folder / "run.json").is_file() else folder


def unpack(archive: Path, name: str, destination: Path) -> Path:
    """Unpack the one checkpoint of a zip archive, which messages call `name`, into `destination`, and return that.

    Only a checkpoint's files come out, under their fixed names, so no path in the archive leads anywhere.
    """
    if not zipfile.is_zipfile(archive):
        raise InputError(f"{name} is not a zip archive, or is cut short. Give an export, or a zipped checkpoint.")
    max_bytes = _MAX_INFLATION * archive.stat().st_size + _SLACK_BYTES
    limit = SizeLimit(max_bytes, "No model of its size does. Give an export, or a zipped checkpoint.")
    with open_zip(archive, name, limit, select=_is_checkpoint_file) as packed:
        members = {PurePosixPath(member_name(member)): member for member in packed.members}
        folder = _only_checkpoint([path.parent for path in members if path.name == MANIFEST], name)
        if missing := [file for file in NEEDED if folder / file not in members]:
            raise InputError(f"The checkpoint in {name} has no {missing[0]}.")
        destination.mkdir(parents=True, exist_ok=True)
        for file in (*NEEDED, *OPTIONAL):
            if folder / file in members:
                packed.copy(members[folder / file], destination / file)
    return destination


def _is_checkpoint_file(member: str) -> bool:
    return member.endswith((*NEEDED, *OPTIONAL))


def _only_checkpoint(folders: list[PurePosixPath], name: str) -> PurePosixPath:
    """Return the only one of the archive's checkpoint folders, or the best of a whole run, or raise `InputError`."""
    best = [folder for folder in folders if folder.name == "best"]  # of a run that was zipped with its links followed
    candidates = best or folders
    if len(candidates) != 1:
        raise InputError(
            f"{name} holds {len(candidates)} checkpoints. Give an export, or an archive of one checkpoint."
        )
    return candidates[0]
