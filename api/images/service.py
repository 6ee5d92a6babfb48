"""The operations of a model of images. `run` loads the model and calls one of them in the request's thread."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from fastapi import Request

from tolmach.api.auth.model_access import require_models
from tolmach.api.images.schemas import (
    Codes,
    CodesAnswer,
    DecodeRequest,
    EncodeRequest,
    GridAnswer,
    ImageAttentionAnswer,
    ImageAttentionRequest,
    ImageModelRequest,
    ImageModelView,
    ImagesAnswer,
    ImageScoreAnswer,
    ImageScoreRequest,
    ImagesRequest,
    InterpolateRequest,
    SwitchRequest,
    SynthesizeRequest,
    decode_base64,
)
from tolmach.api.translation.caller import Caller
from tolmach.api.translation.schemas import checkpoint_fields
from tolmach.api.translation.selection import signature_of
from tolmach.api.translation.service import TranslationService
from tolmach.store.tables import Key

if TYPE_CHECKING:  # torch and Pillow are loaded by the first request
    from tolmach.ml.serving.images import Picture, ServedImageModel

Body = TypeVar("Body", bound=ImageModelRequest)
Answer = TypeVar("Answer")

_CHARACTERS_PER_REQUEST = 1000  # that a request counts as, among what is waiting


@dataclass(frozen=True)
class OperationContext:
    """What an operation has beside the request's body."""

    model: "ServedImageModel"
    model_fields: dict[str, Any]  # that name the model in the answer
    check_cancelled: Callable[[], None]


async def run(
    operation: Callable[[OperationContext, Body], Answer],
    body: Body,
    request: Request,
    translation_service: TranslationService,
    key: Key,
) -> Answer:
    """Admit a request, load its model of images, and return the operation's answer. The key is not charged."""
    require_models(key, body.model)

    def work(caller: Caller) -> Answer:
        model = translation_service.resolve(body.model)
        signature_of(model.version).require_images(body.model)
        loaded = translation_service.cache.image_model(model)
        return operation(OperationContext(loaded, checkpoint_fields(model), caller.check_cancelled), body)

    await request.body()  # after which the next message can only be that the client has gone
    return await translation_service.admission.run_uncharged(key, request, _CHARACTERS_PER_REQUEST, work)


def describe(context: OperationContext, _: ImageModelRequest) -> ImageModelView:
    """Return the shape and the labels of the model's images, and its operations."""
    config = context.model.config
    return ImageModelView(
        **context.model_fields,
        family=config.model.family,
        shape=config.shape,
        n_bits=config.model.n_bits,
        labels=config.labels,
        operations=context.model.operations,
    )


def score(context: OperationContext, body: ImageScoreRequest) -> ImageScoreAnswer:
    """Return the bits per dimension of each image."""
    bits_per_dim = context.model.score(_pictures(body), body.num_samples, context.check_cancelled)
    return ImageScoreAnswer(**context.model_fields, bits_per_dim=list(bits_per_dim))


def synthesize(context: OperationContext, body: SynthesizeRequest) -> ImagesAnswer:
    """Return images drawn from the model."""
    images = context.model.synthesize(body.count, body.temperature, body.seed, body.label, context.check_cancelled)
    return ImagesAnswer(**context.model_fields, images=images)


def encode(context: OperationContext, body: EncodeRequest) -> CodesAnswer:
    """Return the global and the local code of each image."""
    encodings = context.model.encode(_pictures(body), body.sample_posterior, body.seed)
    codes = [
        Codes.model_construct(global_code=global_code, local_code=local_code) for global_code, local_code in encodings
    ]
    return CodesAnswer(**context.model_fields, codes=codes)


def decode(context: OperationContext, body: DecodeRequest) -> ImagesAnswer:
    """Return the image that each pair of codes stands for."""
    images = context.model.decode([(codes.global_code, codes.local_code) for codes in body.codes])
    return ImagesAnswer(**context.model_fields, images=images)


def switch(context: OperationContext, body: SwitchRequest) -> ImagesAnswer:
    """Return each of two images, decoded with the other's global code."""
    first, second = _pictures(body)
    return ImagesAnswer(**context.model_fields, images=context.model.switch(first, second))


def interpolate(context: OperationContext, body: InterpolateRequest) -> GridAnswer:
    """Return a grid of images whose codes lie between those of two images."""
    first, second = _pictures(body)
    return GridAnswer(**context.model_fields, rows=context.model.interpolate(first, second, body.steps))


def map_attention(context: OperationContext, body: ImageAttentionRequest) -> ImageAttentionAnswer:
    """Return each coupling layer's attention over one image."""
    (picture,) = _pictures(body)
    return ImageAttentionAnswer(**context.model_fields, maps=context.model.attention(picture))


def _pictures(body: ImagesRequest) -> list["Picture"]:
    from tolmach.ml.serving.images import Picture

    return [Picture(decode_base64(image.image), image.label, body.fit) for image in body.images]
