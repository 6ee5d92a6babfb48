"""The one error that `ml` addresses to a user."""


class InputError(Exception):
    """Something the user can mend. The message names the cause and the way out, and is shown as it is."""
