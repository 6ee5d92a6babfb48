"""What a model of images makes of pictures, and the pictures that it draws. They travel as Base64."""

import base64
import binascii
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from fastapi import APIRouter, Path, Request, Response
from pydantic import AfterValidator, BaseModel, Field, PlainSerializer, WithJsonSchema

from tolmach.api.auth.dependencies import MayRead, MayTranslate, StoreDep
from tolmach.api.auth.model_access import require_models
from tolmach.api.http.schemas import Label
from tolmach.api.translation.batching import Caller
from tolmach.api.translation.selection import signature_of
from tolmach.api.translation.service import TranslationService, TranslationServiceDep
from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import Integer, Number, Settings
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.data.images.shape import MAX_IMAGES, MAX_SIDE, ImageLabel, ImageShape
from tolmach.store import corpora
from tolmach.store.errors import NotFound
from tolmach.store.model import checkpoints
from tolmach.store.tables import Key

if TYPE_CHECKING:  # torch and Pillow are loaded by the first request
    from tolmach.ml.serving.images import Picture, ServedImageModel

router = APIRouter(tags=["images"])

MAX_REQUEST_BYTES = 20_000_000
WITH_PICTURES = [f"/images/{own}" for own in ("score", "encode", "decode", "switch", "interpolate", "attention")]
_MAX_IMAGES = 64
_CHARACTERS = 1000  # that a request counts as, among what is waiting

A = TypeVar("A", bound="ImageModelUsed")


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split("base64,")[-1].split()), validate=True)
    except (binascii.Error, ValueError):
        raise field_error("Give the bytes of a PNG or JPEG file in Base64, or as a data URL.") from None


def _decodable(text: str) -> str:
    _decoded(text)
    return text


Png = Annotated[
    bytes, PlainSerializer(lambda file: base64.b64encode(file).decode(), str), WithJsonSchema({"type": "string"})
]
Seed = Annotated[Integer, Field(ge=0, lt=2**32)]
Coordinate = Annotated[Number, Field(ge=-1e30, le=1e30)]
Plane = Annotated[list[Annotated[list[Coordinate], Field(max_length=MAX_SIDE)]], Field(max_length=MAX_SIDE)]


class GivenImage(Settings):
    image: Annotated[str, Field(max_length=MAX_REQUEST_BYTES), AfterValidator(_decodable)]
    """A PNG or JPEG file, in Base64."""
    label: ImageLabel | None = None
    """For a model whose code is made of labels."""


class ModelRequest(Settings):
    model: Label


class ImagesRequest(ModelRequest):
    images: list[GivenImage] = Field(min_length=1, max_length=_MAX_IMAGES)
    fit: bool = False
    """Scales and cuts them to the model's size, and makes them grey if it is."""

    def pictures(self) -> list["Picture"]:
        from tolmach.ml.serving.images import Picture

        return [Picture(_decoded(own.image), own.label, self.fit) for own in self.images]


class ImageScoreRequest(ImagesRequest):
    num_samples: Integer = Field(1, ge=1, le=64)
    """Draws over which a Wolf's bound is averaged."""


class EncodeRequest(ImagesRequest):
    sample_posterior: bool = False
    """The global code is drawn from the posterior, and is not its mean."""
    seed: Seed | None = None


class SwitchRequest(ImagesRequest):
    images: list[GivenImage] = Field(min_length=2, max_length=2)


class InterpolateRequest(SwitchRequest):
    steps: Integer = Field(5, ge=2, le=16)
    """Rows and columns, the two ends included."""


class ImageAttentionRequest(ImagesRequest):
    images: list[GivenImage] = Field(min_length=1, max_length=1)


class Codes(Settings):
    global_code: list[Coordinate] = Field(max_length=2048)
    local_code: list[Plane] = Field(max_length=3)
    """[channels, height, width]."""


class DecodeRequest(ModelRequest):
    codes: list[Codes] = Field(min_length=1, max_length=_MAX_IMAGES)


class SynthesizeRequest(ModelRequest):
    count: Integer = Field(1, ge=1, le=_MAX_IMAGES)
    temperature: Number = Field(1, ge=0, le=10)
    """Below 1 they are smoother. In a Wolf it scales the local code alone."""
    label: ImageLabel | None = None
    """For a model whose code is made of labels. Without it, each image draws one."""
    seed: Seed | None = None


class ImageModelUsed(BaseModel):
    model: str
    version: int
    checkpoint: str


class ImageModelView(ImageModelUsed):
    family: str
    shape: ImageShape
    n_bits: int
    labels: list[str]
    operations: list[str]


class ImageScoreAnswer(ImageModelUsed):
    bits_per_dim: list[float | None]  # None: not finite


class CodesAnswer(ImageModelUsed):
    codes: list[Codes]


class ImagesAnswer(ImageModelUsed):
    images: list[Png]


class GridAnswer(ImageModelUsed):
    rows: list[list[Png]]


class ImageAttentionAnswer(ImageModelUsed):
    maps: list[list[list[float]]]


async def _answer(
    kind: type[A],
    reference: str,
    key: Key,
    request: Request,
    service: TranslationService,
    operation: Callable[["ServedImageModel", Caller], dict[str, Any]],
) -> A:
    require_models(key, reference)

    def work(caller: Caller) -> A:
        with service.store.transaction() as db:
            found = checkpoints.serve(db, reference)
        signature_of(found.version).require_images(reference)
        used = {"model": found.version.model_name, "version": found.version.number, "checkpoint": found.checkpoint.id}
        return kind.model_validate(used | operation(service.served_for_images(found), caller))

    await request.body()  # after which the next message can only be that the client has gone
    return await service.run_uncharged(key, request, _CHARACTERS, work)


@router.get("/images/models/{model}")
async def describe_image_model(
    model: Label, request: Request, service: TranslationServiceDep, key: MayTranslate
) -> ImageModelView:
    """The images that it takes, and which of the operations it has."""

    def operation(served: "ServedImageModel", _: Caller) -> dict[str, Any]:
        own, data = served.recipe.model, served.recipe.data
        facts = {"family": own.family, "n_bits": own.n_bits, "shape": data.shape, "labels": resolved_value(data.labels)}
        return facts | {"operations": served.operations}

    return await _answer(ImageModelView, model, key, request, service, operation)


@router.post("/images/score")
async def score_images(
    wanted: ImageScoreRequest, request: Request, service: TranslationServiceDep, key: MayTranslate
) -> ImageScoreAnswer:
    """The bits per dimension of each image; under a Wolf, a bound on those."""

    def operation(served: "ServedImageModel", caller: Caller) -> dict[str, Any]:
        return {"bits_per_dim": served.score(wanted.pictures(), wanted.num_samples, caller.heartbeat)}

    return await _answer(ImageScoreAnswer, wanted.model, key, request, service, operation)


@router.post("/images/synthesize")
async def synthesize_images(
    wanted: SynthesizeRequest, request: Request, service: TranslationServiceDep, key: MayTranslate
) -> ImagesAnswer:
    """Images drawn from the model."""

    def operation(served: "ServedImageModel", caller: Caller) -> dict[str, Any]:
        return {
            "images": served.synthesize(wanted.count, wanted.temperature, wanted.seed, wanted.label, caller.heartbeat)
        }

    return await _answer(ImagesAnswer, wanted.model, key, request, service, operation)


@router.post("/images/encode")
async def encode_images(
    wanted: EncodeRequest, request: Request, service: TranslationServiceDep, key: MayTranslate
) -> CodesAnswer:
    """The global and the local code of each image."""

    def operation(served: "ServedImageModel", _: Caller) -> dict[str, Any]:
        found = served.encode(wanted.pictures(), wanted.sample_posterior, wanted.seed)
        return {"codes": [Codes.model_construct(global_code=whole, local_code=local) for whole, local in found]}

    return await _answer(CodesAnswer, wanted.model, key, request, service, operation)


@router.post("/images/decode")
async def decode_images(
    wanted: DecodeRequest, request: Request, service: TranslationServiceDep, key: MayTranslate
) -> ImagesAnswer:
    """The image that each pair of codes stands for."""

    def operation(served: "ServedImageModel", _: Caller) -> dict[str, Any]:
        return {"images": served.decode([(own.global_code, own.local_code) for own in wanted.codes])}

    return await _answer(ImagesAnswer, wanted.model, key, request, service, operation)


@router.post("/images/switch")
async def switch_images(
    wanted: SwitchRequest, request: Request, service: TranslationServiceDep, key: MayTranslate
) -> ImagesAnswer:
    """Each of two images, with the other's global code."""

    def operation(served: "ServedImageModel", _: Caller) -> dict[str, Any]:
        return {"images": served.switch(*wanted.pictures())}

    return await _answer(ImagesAnswer, wanted.model, key, request, service, operation)


@router.post("/images/interpolate")
async def interpolate_images(
    wanted: InterpolateRequest, request: Request, service: TranslationServiceDep, key: MayTranslate
) -> GridAnswer:
    """A grid from one image to another. The global code changes from row to row, and the local one along a row."""

    def operation(served: "ServedImageModel", _: Caller) -> dict[str, Any]:
        first, second = wanted.pictures()
        return {"rows": served.interpolate(first, second, wanted.steps)}

    return await _answer(GridAnswer, wanted.model, key, request, service, operation)


@router.post("/images/attention")
async def map_image_attention(
    wanted: ImageAttentionRequest, request: Request, service: TranslationServiceDep, key: MayTranslate
) -> ImageAttentionAnswer:
    """For each coupling, where in the image the global code takes effect. Each map sums to 1."""

    def operation(served: "ServedImageModel", _: Caller) -> dict[str, Any]:
        return {"maps": served.attention(*wanted.pictures())}

    return await _answer(ImageAttentionAnswer, wanted.model, key, request, service, operation)


@router.get("/corpora/{name}/images/{number}", response_class=Response, responses={200: {"content": {"image/png": {}}}})
def get_corpus_image(
    name: Label, number: Annotated[int, Path(ge=0, le=MAX_IMAGES)], store: StoreDep, _: MayRead
) -> Response:
    """As it is stored. `number` is the `line` of its example."""
    from tolmach.ml.data.images.corpus import stored_pixels
    from tolmach.ml.data.images.pictures import png

    with store.transaction() as db:
        pixels = stored_pixels(Corpus(corpora.folder(db, name, store.artifacts)), name)
    if not 1 <= number <= len(pixels):
        raise NotFound(f"The images of {name!r} have the numbers from 1 to {len(pixels):,}.")
    return Response(png(pixels[number - 1]), media_type="image/png")
