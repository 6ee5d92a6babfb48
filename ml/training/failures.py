"""How a run that cannot go on explains itself."""

from tolmach.ml.core.errors import InputError

_MEMORY_ADVICE = (
    "Lower training.batch_tokens (or batch_sentences) and raise training.accumulation to keep the size of an "
    "update, lower training.max_length, or turn on training.activation_checkpointing."
)


def batch_too_large() -> InputError:
    return InputError(f"The largest batch does not fit in memory. {_MEMORY_ADVICE}")


def out_of_memory(update: int, times: int) -> InputError:
    return InputError(f"Training ran out of memory at update {update:,}, {times} times in a row. {_MEMORY_ADVICE}")


def validation_too_large(line: int) -> InputError:
    return InputError(f"Validation ran out of memory on the one pair of line {line:,}. Shorten it, or leave it out.")


def diverged(update: int) -> InputError:
    return InputError(
        f"Training diverged at update {update:,}: the loss or its gradient is not finite. Lower "
        "training.learning_rate, raise training.warmup_updates, or under fp16 choose another training.precision."
    )
