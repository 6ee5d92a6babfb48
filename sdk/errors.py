"""The one exception of the public API."""


class TolmachError(Exception):
    """A refusal or a failure, whose message names the cause. `status` is the HTTP status, if there was one."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
