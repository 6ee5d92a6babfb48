"""A corpus of images on disk. An example has an image's name as its source, and its label as its target.

The folder has one file more than a corpus of text:

pixels.bin   one byte for each value, as [images, height, width, channels]
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from tolmach.ml.core.folders import atomic_folder
from tolmach.ml.core.language_pair import NO_LANGUAGES
from tolmach.ml.data.corpora.corpus import MANIFEST, Corpus, Example, write_records
from tolmach.ml.data.images.pictures import Pixels
from tolmach.ml.data.images.shape import ImageFacts

PIXELS = "pixels.bin"


def write_images(folder: Path, examples: Iterable[Example], images: Iterable[Pixels], facts: ImageFacts) -> Corpus:
    """Store images of one shape as a new corpus, which appears whole or not at all."""
    with atomic_folder(folder) as draft:
        with (draft / PIXELS).open("wb") as file:
            file.writelines(image.tobytes() for image in images)
        manifest = write_records(draft, examples, NO_LANGUAGES).model_copy(update={"kind": "images", "images": facts})
        (draft / MANIFEST).write_text(manifest.model_dump_json(), encoding="utf-8")
    return Corpus(folder)


def stored_pixels(corpus: Corpus, name: str) -> Pixels:
    """Return the images of the corpus `name` as [images, height, width, channels], mapped from the disk."""
    shape = corpus.manifest.require_images(name).shape
    return np.memmap(
        corpus.folder / PIXELS, np.uint8, "r", shape=(len(corpus), shape.height, shape.width, shape.channels)
    )
