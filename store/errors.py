"""Why the store refuses something. Each message is written for the user."""


class Refusal(Exception):
    pass


class NotFound(Refusal):
    pass


class Forbidden(Refusal):
    """The key may not do this."""


class Conflict(Refusal):
    """The request is sound, but not in the present state of things."""


class Invalid(Refusal):
    pass


class SetupError(Exception):
    """The service cannot start until its operator changes something."""
