"""The family `flowseq`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, cast

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.settings import with_defaults
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.families.family import TextFamily
from tolmach.ml.families.flowseq.settings import FlowSeqSettings
from tolmach.ml.families.transformer.size import OPERATIONS_PER_WEIGHT, layer_weights
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.training.objectives.settings import ObjectiveSettings, VariationalSettings
from tolmach.ml.training.settings import TrainingSettings

if TYPE_CHECKING:
    from tolmach.ml.data.batches.encoded import EncodedCorpus
    from tolmach.ml.data.batches.pairs import PairBatch
    from tolmach.ml.families.flowseq.network import FlowSeq
    from tolmach.ml.nn.encoder_decoder import Sides
    from tolmach.ml.nn.network import TextNetwork
    from tolmach.ml.training.objectives.objective import Objective
    from tolmach.ml.training.validation.pairs import PairValidator

_SLOWNESS_OF_COUPLINGS = 3  # their many small products fall far short of the usual speed


class FlowSeqFamily(TextFamily[FlowSeqSettings]):
    """FlowSeq (Ma et al., 2019), which draws a latent vector for each position and writes all tokens at once."""

    settings_class = FlowSeqSettings
    autoregressive = False
    variational = True
    has_activation_checkpointing = True

    def create_network(
        self, settings: FlowSeqSettings, tokenizer: Tokenizer, sides: "Sides", activation_checkpointing: bool
    ) -> "TextNetwork":
        from tolmach.ml.families.flowseq.network import FlowSeq

        return FlowSeq(settings, len(tokenizer), activation_checkpointing, sides)

    def count_parameters(self, settings: FlowSeqSettings) -> int:
        steps_by_level = resolved_value(settings.flow).steps
        # Each level opens with two couplings. A step has twelve, and in the last level eight.
        num_couplings = sum(2 + 12 * steps for steps in steps_by_level) - 4 * steps_by_level[-1]
        return _weights_outside_prior(settings) + num_couplings * _weights_of_coupling(settings)

    def operations_per_token(self, settings: FlowSeqSettings, vocabulary_size: int) -> float:
        # Each level has half the positions of the one before.
        num_couplings = sum(
            (3 + 12 * steps) / 2**level for level, steps in enumerate(resolved_value(settings.flow).steps)
        )
        prior = _SLOWNESS_OF_COUPLINGS * num_couplings * _weights_of_coupling(settings)
        projection = resolved_value(settings.width) * vocabulary_size
        return OPERATIONS_PER_WEIGHT * (_weights_outside_prior(settings) + projection + prior)

    def resolve_objective(
        self, objective: ObjectiveSettings, expected_updates: int, reinitialized: Sequence[str] | None
    ) -> ObjectiveSettings:
        """Return the objective with automatic lengths for its autoencoder stage and its KL warm-up.

        Only a new posterior or prior needs those. `reinitialized` names the weights that a tuning starts afresh, and is
        None in a run from scratch, where all are new.
        """
        is_posterior_new = reinitialized is None or "posterior" in reinitialized
        is_prior_new = reinitialized is None or "prior" in reinitialized
        variational = with_defaults(
            objective.variational or VariationalSettings(),
            autoencoder_updates=expected_updates // 20 if is_posterior_new else 0,
            kl_warmup_updates=expected_updates // 4 if is_posterior_new or is_prior_new else 0,
        )
        return objective.model_copy(update={"variational": variational})

    def create_objective(
        self, network: "TextNetwork", objective: ObjectiveSettings, training: TrainingSettings, corpus: "EncodedCorpus"
    ) -> "Objective[PairBatch]":
        from tolmach.ml.families.flowseq.objective import StagedElbo, initialization_batch

        flowseq = cast("FlowSeq", network)
        large_batch = partial(initialization_batch, flowseq, corpus, training.seed)
        return StagedElbo(
            flowseq, resolved_value(objective.variational), resolved_value(training.label_smoothing), large_batch
        )

    def validator_factory(self, objective: ObjectiveSettings) -> "Callable[..., PairValidator]":
        from tolmach.ml.families.flowseq.validator import ElboValidator

        autoencoder_updates = resolved_value(resolved_value(objective.variational).autoencoder_updates)
        return partial(ElboValidator, autoencoder_updates=autoencoder_updates)

    def check_search(self, options: SearchOptions) -> None:
        if options.top_k or options.top_p:
            raise InputError("A flowseq model draws latent vectors, and no tokens. Give 'temperature' alone.")


def _weights_outside_prior(settings: FlowSeqSettings) -> int:
    """Return the number of weights in the layers of the encoder, the posterior and the decoder."""
    width, feed_forward_width = resolved_value(settings.width), resolved_value(settings.feed_forward_width)
    num_target_layers = resolved_value(settings.num_decoder_layers) + resolved_value(
        resolved_value(settings.flow).num_posterior_layers
    )
    encoder = resolved_value(settings.num_encoder_layers) * layer_weights(width, feed_forward_width, 1)
    return encoder + num_target_layers * layer_weights(width, feed_forward_width, 2)


def _weights_of_coupling(settings: FlowSeqSettings) -> int:
    flow = resolved_value(settings.flow)
    return layer_weights(resolved_value(flow.coupling_width), resolved_value(flow.coupling_feed_forward_width), 2)


FLOWSEQ = FlowSeqFamily()
