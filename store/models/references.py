"""The three ways to name a model: `news` is its served version, `news:3` a version, and `news@ID` a checkpoint."""

import re

PATTERN = re.compile(r"(?P<name>[^:@]+)(?::(?P<version>[0-9]{1,9})|@(?P<checkpoint>[^:@]+))?")


def model_name(reference: str) -> str:
    """Return the model's bare name, whether or not the rest of the reference is well formed."""
    return re.split("[:@]", reference)[0]


def checkpoint_id(reference: str) -> str | None:
    """Return the id in a reference of the form `news@ID`, and None for the other forms."""
    return reference.partition("@")[2] or None
