"""A model of images in service, on the CPU. Images come and go as the bytes of picture files."""

import io
import math
import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.errors import InputError
from tolmach.ml.data.images import pictures
from tolmach.ml.data.images.batches import ImageBatch
from tolmach.ml.families.images.building import load_image_model
from tolmach.ml.families.images.model import as_pixels
from tolmach.ml.families.images.wolf import Encoding, Wolf
from tolmach.ml.serving.memory import network_bytes
from tolmach.ml.training.checkpoints.checkpoint import Checkpoint

MAX_PIXELS = 2**19  # of all the images of one operation

LocalCode = list[list[list[float]]]  # [channels, height, width]


@dataclass(frozen=True)
class Picture:
    file: bytes
    label: str | None
    fit: bool


class ServedImageModel:
    def __init__(self, folder: Path, turn: AbstractContextManager[object] | None = None) -> None:
        """`turn` is the lock that it holds for each operation."""
        checkpoint = Checkpoint(folder)
        self.recipe, self._model = checkpoint.image_recipe(), load_image_model(checkpoint)
        self.bytes = network_bytes(self._model)
        self._turn = turn or threading.Lock()  # or memory would grow with the number of requests

    @property
    def operations(self) -> list[str]:
        names = ["score", "synthesize"]
        if isinstance(model := self._model, Wolf):
            names += ["encode", "decode", "interpolate", *["switch"] * bool(model.code), *["attention"] * model.attends]
        return names

    def score(self, given: Sequence[Picture], num_samples: int, heartbeat: Callable[[], None]) -> list[float]:
        """Bits per dimension. Each image has the same draws, whatever its neighbours."""
        scores, per_nat = [], 1 / (self._model.shape.dimensions * math.log(2))
        num_samples = num_samples if isinstance(self._model, Wolf) else 1  # another's score is exact
        with self._working(len(given)):
            for n in range(len(given)):
                heartbeat()
                image, generator = self._images(given[n : n + 1], n), _generator(0)
                draws = [sum(self._model.nats(image, generator).values()) for _ in range(num_samples)]
                scores.append(per_nat * float(sum(draws)) / num_samples)
        return scores

    def synthesize(
        self, count: int, temperature: float, seed: int | None, label: str | None, heartbeat: Callable[[], None]
    ) -> list[bytes]:
        number = None if label is None else self._number(label, "The request")
        with self._working(count):
            return _files(self._model.synthesize(count, temperature, _generator(seed), number, heartbeat))

    def encode(
        self, given: Sequence[Picture], sample_posterior: bool, seed: int | None
    ) -> list[tuple[list[float], LocalCode]]:
        with self._working(len(given)):
            encoding = self._wolf().encode(self._images(given), _generator(seed) if sample_posterior else None)
        return list(zip(encoding.global_code.tolist(), encoding.local_code.tolist(), strict=True))

    def decode(self, codes: Sequence[tuple[list[float], LocalCode]]) -> list[bytes]:
        model, shape = self._wolf(), self._model.shape
        for n, (whole, local) in enumerate(codes, 1):
            sizes = {(len(local), len(channel), len(row)) for channel in local for row in channel or [[]]}
            if len(whole) != model.code_width or sizes != {(shape.channels, shape.height, shape.width)}:
                raise InputError(
                    f"Code {n} is not of this model, whose global code has {model.code_width} numbers, and whose local "
                    f"code is {[shape.channels, shape.height, shape.width]}."
                )
        with self._working(len(codes)):
            return _files(model.decode(Encoding(*(torch.tensor(part) for part in zip(*codes, strict=True)))))

    def switch(self, first: Picture, second: Picture) -> list[bytes]:
        with self._working(2):
            return _files(torch.cat(self._with_code().switch(self._images([first]), self._images([second], 1))))

    def interpolate(self, first: Picture, second: Picture, steps: int) -> list[list[bytes]]:
        with self._working(steps * steps):
            return [_files(row) for row in self._wolf().interpolate(self._images([first, second]), steps).split(steps)]

    def attention(self, given: Picture) -> list[list[list[float]]]:
        """For each coupling, [height, width] at its level."""
        if not self._wolf().attends:
            raise InputError("This model has no attention. Train one with model.attention: true.")
        maps: list[Tensor] = []
        with self._working(1):
            self._wolf().encode(self._images([given]), maps=maps)
        return [own[0].tolist() for own in maps]

    @contextmanager
    def _working(self, count: int) -> Iterator[None]:
        if count > (most := MAX_PIXELS // (self._model.shape.height * self._model.shape.width)):
            raise InputError(f"That makes {count:,} images, but this model takes {most:,} at a time. Ask for fewer.")
        with self._turn, torch.inference_mode():
            yield

    def _wolf(self) -> Wolf:
        if not isinstance(self._model, Wolf):
            raise InputError("A PixelCNN has no codes. It can score and synthesize.")
        return self._model

    def _with_code(self) -> Wolf:
        if not self._wolf().code:
            raise InputError("This model has no global code to switch. Train one with model.code: gaussian.")
        return self._wolf()

    def _images(self, given: Sequence[Picture], before: int = 0) -> ImageBatch:
        shape, pixels, labels = self._model.shape, [], []
        for n, own in enumerate(given, before + 1):
            with pictures.opened(io.BytesIO(own.file), name := f"Image {n}") as picture:
                found = pictures.shape_of(picture)
                if not own.fit and (found.size != shape.size or found.channels > shape.channels):
                    raise InputError(f"{name} is {found}, but the model is for {shape}. Send 'fit': true.")
                pixels.append(pictures.pixels_of(picture, shape))
            labels.append(self._number(own.label, name) if self.recipe.reads_labels else 0)
        return ImageBatch.of(pixels, labels)

    def _number(self, label: str | None, whose: str) -> int:
        if label not in (known := resolved_value(self.recipe.data.labels)):
            raise InputError(
                f"{whose} needs one of the model's labels: {', '.join(known[:30])}."
                if known
                else "This model knows no labels. Leave 'label' out."
            )
        return known.index(label)


def _generator(seed: int | None) -> torch.Generator:
    return torch.Generator().manual_seed(secrets.randbits(32) if seed is None else seed)


def _files(values: Tensor) -> list[bytes]:
    return [pictures.png(pixels) for pixels in as_pixels(values)]
