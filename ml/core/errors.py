"""The one error that `ml` addresses to a user."""

import errno
import os

_FULL = (errno.ENOSPC, errno.EDQUOT)
_QUOTING = ("SafetensorError", "RuntimeError", "OSError")


class InputError(Exception):
    """Something the user can mend. The message names the cause and the way out, and is shown as it is."""


def missing_extra(what: str, extra: str) -> str:
    return f"{what} needs the extra {extra!r} where the job runs. In a clone of Tolmach: pip install '.[{extra}]'."


DISK_FULL = "The disk is full. The job's checkpoints are whole: free some space, then resume it."


def is_disk_full(error: BaseException) -> bool:
    """Libraries in Rust and C++ raise errors of their own, which only quote the system's words."""
    if isinstance(error, OSError) and error.errno is not None:
        return error.errno in _FULL
    return type(error).__name__ in _QUOTING and any(os.strerror(number) in str(error) for number in _FULL)
