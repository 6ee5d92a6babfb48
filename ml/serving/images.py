"""A model of images in service, on the CPU. Images come and go as the bytes of picture files."""

import io
import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.images import pictures
from tolmach.ml.data.images.batches import ImageBatch
from tolmach.ml.families.checkpoint import ModelCheckpoint, load_image_network
from tolmach.ml.families.images.network import ImageCodes, ImageNetwork, as_pixels

MAX_PIXELS = 2**19  # of all the images of one operation
_MAX_LISTED_LABELS = 30

GlobalCode = list[float]
LocalCode = list[list[list[float]]]  # [channels, height, width]


@dataclass(frozen=True)
class Picture:
    """One image of a request."""

    file: bytes
    label: str | None
    fit: bool  # whether it may be resized and converted to the model's shape


class ServedImageModel:
    """A checkpoint of a model of images, loaded, with the operations that clients can ask of it."""

    def __init__(self, folder: Path, lock: AbstractContextManager[object] | None = None) -> None:
        """`lock` is held for each operation, so that memory does not grow with the number of requests."""
        checkpoint = ModelCheckpoint(folder)
        self.config = checkpoint.image_config
        self._network = load_image_network(checkpoint)
        self.bytes = self._network.count_bytes()
        self._lock = lock or threading.Lock()

    @property
    def operations(self) -> list[str]:
        """The names of the operations that this model has."""
        names = ["score", "synthesize"]
        if self._network.has_codes:
            names += ["encode", "decode", "interpolate"]
            if self._network.code_width:
                names.append("switch")
            if self._network.attends:
                names.append("attention")
        return names

    def score(self, images: Sequence[Picture], num_samples: int, check_cancelled: Callable[[], None]) -> list[float]:
        """Return each image's bits per dimension. Every image gets the same random draws, whatever its neighbours."""
        if not self.config.family.variational:  # then one pass is exact
            num_samples = 1
        scores = []
        with self._working_on(len(images)):
            for number, image in enumerate(images, 1):
                check_cancelled()
                batch, generator = self._read([image], first_number=number), _generator(0)
                draws = [sum(self._network.nats(batch, generator).values()) for _ in range(num_samples)]
                scores.append(self._network.bits_per_dimension_per_nat * float(sum(draws)) / num_samples)
        return scores

    def synthesize(
        self, count: int, temperature: float, seed: int | None, label: str | None, check_cancelled: Callable[[], None]
    ) -> list[bytes]:
        """Draw new images, and return them as PNG files."""
        label_index = None if label is None else self._label_index(label, "The request")
        with self._working_on(count):
            values = self._network.synthesize(count, temperature, _generator(seed), label_index, check_cancelled)
            return _png_files(values)

    def encode(
        self, images: Sequence[Picture], sample_posterior: bool, seed: int | None
    ) -> list[tuple[GlobalCode, LocalCode]]:
        """Return each image's codes. The global one is its posterior's mean, unless `sample_posterior` is set."""
        generator = _generator(seed) if sample_posterior else None
        with self._working_on(len(images)):
            codes = self._latent_network().encode(self._read(images), generator)
        return list(zip(codes.global_code.tolist(), codes.local_code.tolist(), strict=True))

    def decode(self, codes: Sequence[tuple[GlobalCode, LocalCode]]) -> list[bytes]:
        """Return the images that have these codes, as PNG files."""
        network, shape = self._latent_network(), self.config.shape
        local_shape = shape.channels, shape.height, shape.width
        for number, (global_code, local_code) in enumerate(codes, 1):
            if len(global_code) != network.code_width or not _has_shape(local_code, *local_shape):
                raise InputError(
                    f"Code {number} is not of this model, whose global code has {network.code_width} numbers, and "
                    f"whose local code is {list(local_shape)}."
                )
        with self._working_on(len(codes)):
            global_codes, local_codes = zip(*codes, strict=True)
            return _png_files(network.decode(ImageCodes(torch.tensor(global_codes), torch.tensor(local_codes))))

    def switch(self, first: Picture, second: Picture) -> list[bytes]:
        """Return the two images with their global codes exchanged, as PNG files."""
        network = self._latent_network()
        if not network.code_width:
            raise InputError("This model has no global code to switch. Train one with model.code: gaussian.")
        with self._working_on(2):
            switched = network.switch(self._read([first]), self._read([second], first_number=2))
            return _png_files(torch.cat(switched))

    def interpolate(self, first: Picture, second: Picture, steps: int) -> list[list[bytes]]:
        """Return a square grid of PNG files between two images. The global code changes from row to row."""
        with self._working_on(steps * steps):
            grid = self._latent_network().interpolate(self._read([first, second]), steps)
            return [_png_files(row) for row in grid.split(steps)]

    def attention(self, image: Picture) -> list[list[list[float]]]:
        """Return where each coupling attends in the image, as [height, width] at the coupling's own scale."""
        network = self._latent_network()
        if not network.attends:
            raise InputError("This model has no attention. Train one with model.attention: true.")
        attention_maps: list[Tensor] = []
        with self._working_on(1):
            network.encode(self._read([image]), attention_maps=attention_maps)
        return [attention_map[0].tolist() for attention_map in attention_maps]

    @contextmanager
    def _working_on(self, num_images: int) -> Iterator[None]:
        """Hold the lock, or raise `InputError` if so many images are too much for one operation."""
        max_images = MAX_PIXELS // (self.config.shape.height * self.config.shape.width)
        if num_images > max_images:
            raise InputError(
                f"That makes {num_images:,} images, but this model takes {max_images:,} at a time. Ask for fewer."
            )
        with self._lock, torch.inference_mode():
            yield

    def _latent_network(self) -> ImageNetwork:
        """Return the network, or raise `InputError` if it has no latent codes."""
        if not self._network.has_codes:
            raise InputError(f"A {self.config.family.name} model has no codes. It can score and synthesize.")
        return self._network

    def _read(self, images: Sequence[Picture], first_number: int = 1) -> ImageBatch:
        """Return picture files as a batch. Messages count the images from `first_number`."""
        model_shape = self.config.shape
        pixels, labels = [], []
        for number, image in enumerate(images, first_number):
            name = f"Image {number}"
            with pictures.opened(io.BytesIO(image.file), name) as picture:
                shape = pictures.shape_of(picture)
                if not image.fit and (shape.size != model_shape.size or shape.channels > model_shape.channels):
                    raise InputError(f"{name} is {shape}, but the model is for {model_shape}. Send 'fit': true.")
                pixels.append(pictures.pixels_of(picture, model_shape))
            labels.append(self._label_index(image.label, name) if self.config.model.reads_labels else 0)
        return ImageBatch.of(pixels, labels)

    def _label_index(self, label: str | None, subject: str) -> int:
        """Return the label's number, or raise `InputError` with a message that begins with `subject`."""
        labels = self.config.labels
        if not labels:
            raise InputError("This model knows no labels. Leave 'label' out.")
        if label not in labels:
            raise InputError(f"{subject} needs one of the model's labels: {', '.join(labels[:_MAX_LISTED_LABELS])}.")
        return labels.index(label)


def _has_shape(code: LocalCode, channels: int, height: int, width: int) -> bool:
    if len(code) != channels or any(len(channel) != height for channel in code):
        return False
    return all(len(row) == width for channel in code for row in channel)


def _generator(seed: int | None) -> torch.Generator:
    return torch.Generator().manual_seed(secrets.randbits(32) if seed is None else seed)


def _png_files(values: Tensor) -> list[bytes]:
    return [pictures.png(pixels) for pixels in as_pixels(values)]
