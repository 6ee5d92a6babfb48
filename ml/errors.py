"""The one error that `ml` addresses to a user."""


class InputError(Exception):
    """Something the user can mend. The message names the cause and the way out, and is shown as it is."""


def missing_extra(what: str, extra: str) -> str:
    return f"{what} needs the extra {extra!r} where the job runs. In a clone of Tolmach: pip install '.[{extra}]'."
