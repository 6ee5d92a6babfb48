"""Finding the checkpoint in what a user hands over: a zip archive, a checkpoint, or the output of `tolmach run`."""

import shutil
import zipfile
from pathlib import Path, PurePosixPath

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.files.input_file import blaming_damage
from tolmach.ml.training.checkpoints.checkpoint import FOR_SERVING, IF_IT_HAS_THEM, MANIFEST, METADATA

NEEDED = (MANIFEST, METADATA, *FOR_SERVING)
OPTIONAL = IF_IT_HAS_THEM
_MAX_INFLATION, _SLACK_BYTES = 10, 50_000_000  # weights hardly compress


def checkpoint_folder(folder: Path) -> Path:
    return folder / "best" if (folder / "run.json").is_file() else folder


def unpack(archive: Path, name: str, destination: Path) -> Path:
    """Only the files of a checkpoint come out, under names of our own, so no path in it leads anywhere."""
    if not zipfile.is_zipfile(archive):
        raise InputError(f"{name} is not a zip archive, or is cut short. Give an export, or a zipped checkpoint.")
    try:
        with blaming_damage(name, "zip"), zipfile.ZipFile(archive) as packed:
            members = {PurePosixPath(member.filename.replace("\\", "/")): member for member in packed.infolist()}
            folder = _only_checkpoint([path.parent for path in members if path.name == MANIFEST], name)
            if missing := [file for file in NEEDED if folder / file not in members]:
                raise InputError(f"The checkpoint in {name} has no {missing[0]}.")
            files = [*NEEDED, *(file for file in OPTIONAL if folder / file in members)]
            size = sum(members[folder / file].file_size for file in files)  # zipfile reads no more than is declared
            if size > _MAX_INFLATION * archive.stat().st_size + _SLACK_BYTES:
                raise InputError(f"{name} would unpack to {size:,} bytes, which no model of its size does.")
            destination.mkdir(parents=True, exist_ok=True)
            for file in files:
                with packed.open(members[folder / file]) as source, (destination / file).open("wb") as copy:
                    shutil.copyfileobj(source, copy)
    except RuntimeError:
        raise InputError(f"{name} is encrypted. Pack it again without a password.") from None
    return destination


def _only_checkpoint(folders: list[PurePosixPath], name: str) -> PurePosixPath:
    best = [folder for folder in folders if folder.name == "best"]  # of a whole run, zipped with its links followed
    if len(found := best or folders) != 1:
        raise InputError(f"{name} holds {len(found)} checkpoints. Give an export, or an archive of one checkpoint.")
    return found[0]
