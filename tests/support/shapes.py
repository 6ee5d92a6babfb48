"""Small pictures of a bright bar on a dark ground, which lies or stands as its label says."""

import io
import zipfile

import numpy as np
from PIL import Image

LABELS = ["<b>lying", "standing"]
WOLF = {
    "family": "wolf",
    "code": {"width": 4, "encoder_channels": [4]},
    "levels": [{"steps": 1, "hidden_channels": 8}] * 2,
}
PIXELCNN = {"family": "pixelcnn", "width": 16, "num_layers": 1, "num_components": 2}


def images(count, channels=3, seed=0, side=8):
    """Return the pixels of `count` images, as [image, height, width, channel], and the numbers of their labels."""
    random = np.random.default_rng(seed)
    pixels, labels = random.integers(0, 16, (count, side, side, channels), np.uint8), np.arange(count) % 2
    for image, label in zip(pixels, labels, strict=True):
        (image.swapaxes(0, 1) if label else image)[random.integers(side)] += 200
    return pixels, labels


def file_of(pixels, format="PNG", **options):
    """Return an image, given as pixels or as a Pillow image, as the bytes of a file."""
    picture = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels.squeeze())
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def pixels_of(file):
    return np.atleast_3d(np.asarray(Image.open(io.BytesIO(file))))


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def npz(**arrays):
    np.savez_compressed(packed := io.BytesIO(), **arrays)
    return packed.getvalue()


def corpus(count=96, **options):
    """Return labelled images as the bytes of an .npz file."""
    pixels, labels = images(count, **options)
    return npz(images=pixels, labels=labels, class_names=np.array(LABELS))


def recipe(name, model=WOLF, **training):
    """Return a short training on the corpus `bars`."""
    settings = {"max_updates": 40, "batch_images": 16, "num_validations": 2, "warmup_updates": 3, "learning_rate": 0.02}
    return {
        "kind": "train",
        "name": name,
        "data": {"train": "bars", "held_out_images": 16, "flip": True},
        "model": model,
        "training": settings | training,
        "resources": {"device": "cpu"},
    }
