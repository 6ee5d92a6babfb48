"""Multi30k, from a local folder or from its public repository."""

import gzip
import hashlib
import io
import os
import zlib
from pathlib import Path

import httpx

from tolmach.cli.output import tell

TERMS = (
    "Multi30k is by Elliott, Frank, Sima'an and Specia (2016). It is for non-commercial research and "
    "education only; treat a model trained on it likewise."
)
_URL = "https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b/data/task1/raw"
_SPLITS = {"train": "train", "val": "val", "test": "test_2016_flickr"}
# The hashes are of the unpacked text, so that a copy that was packed again passes too.
_SHA256 = {
    "train.de.gz": "2c2b73fd2b548fbcde3a875e0a78d6ee94d498bfdee6bd3eae3945779e9ddf72",
    "train.en.gz": "460a15fbd157e34a7a9957ee388c1ca247fe47af3ef25fb50442af6c274e0fc6",
    "val.de.gz": "660e09eb7e1da2f856ea13ee5ad3cf6d36b3d5b0b733c857e94c5747a3dfc660",
    "val.en.gz": "1f2a23d992769b5b3d209b0a10dd0b77c08cceb1f20dfb97ed0aafa49d107227",
    "test_2016_flickr.de.gz": "4be6b5b3236b79c25475c6bb829800a7ce559e9ba7a1f6c2394fe4d40be46d16",
    "test_2016_flickr.en.gz": "399a4382932c1aadd3ceb9bef1008d388a64c76d4ae4e9d4728c6f4301cac182",
}
_MAX_BYTES = 5_000_000  # twice the largest file, unpacked


class Unavailable(Exception):
    """Multi30k could not be downloaded. The message says why."""


def find(downloads: Path) -> dict[str, list[Path]]:
    """Return the German and the English file of each split, from TOLMACH_DATA or else fetched into `downloads`."""
    folder = _local_folder() or _download(downloads)
    return {split: [folder / f"{stem}.de.gz", folder / f"{stem}.en.gz"] for split, stem in _SPLITS.items()}


def _local_folder() -> Path | None:
    """Return the folder in TOLMACH_DATA that has all of Multi30k's files, if there is one."""
    data = os.environ.get("TOLMACH_DATA")
    if not data:
        return None
    for folder in (Path(data, "multi30k", "raw"), Path(data)):
        if all((folder / name).is_file() for name in _SHA256):
            return folder
    tell(f"TOLMACH_DATA is {data}, but Multi30k's files are neither there nor in multi30k/raw below it.")
    return None


def _download(folder: Path) -> Path:
    """Download the files that `folder` lacks, check their hashes, and return the folder."""
    url = (os.environ.get("TOLMACH_MULTI30K_URL") or _URL).rstrip("/")
    folder.mkdir(parents=True, exist_ok=True)
    for name in _SHA256:
        path = folder / name
        if path.is_file() and _is_genuine(name, path.read_bytes()):
            continue
        tell(f"Downloading {url}/{name}")
        content = _fetch(f"{url}/{name}")
        if not _is_genuine(name, content):
            raise Unavailable(f"{name} does not have the expected hash")
        path.write_bytes(content)
    return folder


def _fetch(url: str) -> bytes:
    """Return the body at a URL, cut off soon after `_MAX_BYTES`, or raise `Unavailable`."""
    content = b""
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=20) as response:
            if not response.is_success:
                raise Unavailable(f"the server answered {response.status_code}")
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > _MAX_BYTES:
                    break
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Unavailable(str(error) or type(error).__name__) from None
    return content


def _is_genuine(name: str, content: bytes) -> bool:
    """Return whether a gzip file unpacks to the text that Multi30k has under this name."""
    try:
        text = gzip.GzipFile(fileobj=io.BytesIO(content)).read(_MAX_BYTES)
    except (OSError, EOFError, zlib.error):
        return False
    return hashlib.sha256(text).hexdigest() == _SHA256[name]
