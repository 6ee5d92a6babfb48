"""Which keys a finger hits by mistake."""

from functools import cache

from tolmach.ml.attacks.settings import Keyboard

_LATIN: dict[Keyboard, tuple[str, ...]] = {
    "qwerty": ("qwertyuiop", "asdfghjkl", "zxcvbnm"),
    "qwertz": ("qwertzuiopü", "asdfghjklöä", "yxcvbnm"),
    "azerty": ("azertyuiop", "qsdfghjklm", "wxcvbn"),
}
_OTHER_SCRIPTS = [
    ("йцукенгшщзхъ", "фывапролджэ", "ячсмитьбю"),
    (" ςερτυθιοπ", "ασδφγηξκλ", "ζχψωβνμ"),
    ("ضصثقفغعهخحجد", "شسيبلاتنمكط", "ئءؤر ىةوزظ"),
    ("  קראטוןםפ", "שדגכעיחלךף", "זסבהנמצתץ"),
]
_BY_LANGUAGE: dict[str, Keyboard] = {
    **dict.fromkeys(["de", "deu", "cs", "ces", "sk", "slk", "hu", "hun", "sl", "slv", "hr", "hrv"], "qwertz"),
    **dict.fromkeys(["fr", "fra"], "azerty"),
}


def keyboard_for(primary_language: str) -> Keyboard:
    return _BY_LANGUAGE.get(primary_language, "qwerty")


@cache
def adjacent_keys(keyboard: Keyboard) -> dict[str, str]:
    """By small letter. Each row lies half a key to the right of the one above."""
    table = {}
    for rows in (_LATIN[keyboard], *_OTHER_SCRIPTS):
        keys = {(y, x): key for y, row in enumerate(rows) for x, key in enumerate(row) if key != " "}
        for (y, x), key in keys.items():
            around = [(y, x - 1), (y, x + 1), (y - 1, x), (y - 1, x + 1), (y + 1, x - 1), (y + 1, x)]
            table[key] = "".join(keys.get(place, "") for place in around)
    return table
