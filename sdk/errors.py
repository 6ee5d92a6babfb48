"""The one exception of the public API."""


class TolmachError(Exception):
    """The message names the cause. `status` is the HTTP status, where the service gave one."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
