"""What must come through a translation unchanged. Every repetition is bounded or anchored, so matching is linear."""

import re

import regex

# Stands in a passage's text for each thing that is kept.
KEPT = "\ufffc"

_EMOJI = r"(?:\p{Extended_Pictographic}(?<![©®™])|\p{Regional_Indicator}|[0-9#*]\ufe0f?\u20e3)"
_EMOJI_PARTS = r"[\ufe0f\u200d\p{Emoji_Modifier}\U000e0020-\U000e007f]"
# Scripts that put no space around an address. They may be in its path, but end its host.
_CLOSE = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}"
_NOT_IN_URL = r"""\s<>"“”„«»()\[\]\ufffc\u3000-\u303f\uff00-\uffef"""
_HOST = rf"(?:\[[0-9a-f:]{{2,45}}\]|[^{_NOT_IN_URL}{_CLOSE}/])"
_PATH = rf"/(?:[^{_NOT_IN_URL}]|[(\[][^{_NOT_IN_URL}]{{0,200}}[)\]])*"
_NAME = rf"(?:[^\W{_CLOSE}]|-)"
_CONVERSION = r"[-+#0]{0,3}[\d*]{0,3}(?:\.[\d*]{1,3})?(?:hh|ll|[hlzj])?"
_KINDS = [
    rf"(?i:(?<![a-z0-9])(?:[a-z][a-z0-9+]{{1,15}}://|mailto:|www\.)(?:{_HOST}+(?:{_PATH})?|{_PATH})(?<![.,;:!?'’…]))",
    rf"(?<!{_NAME}|[.+])(?:{_NAME}|[.+]){{1,64}}@{_NAME}{{1,63}}(?:\.{_NAME}{{1,63}}){{1,8}}",
    rf"(?:{_EMOJI}{_EMOJI_PARTS}*)+",
    r"\{\{\{?[^{}\n]{1,200}\}\}\}?",
    r"\{%[^{}\n]{1,200}%\}",
    r"[$%#]?\{[^{}\n]{0,100}\}",
    rf"%%|%(?:\d{{1,2}}\$|\(\w{{1,60}}\)){_CONVERSION}[a-zA-Z@]",
    r"%[A-Za-z_]\w{1,60}%(?![\w%])",
    rf"%{_CONVERSION}[diouxXeEfFgGcsprb@](?!(?<=\d%.)[a-z])|%\d{{1,2}}",  # but not the sign in `100%ig`
    r"\$[A-Za-z_]\w{0,60}\$?",
    r"#[A-Z][A-Z0-9_]{0,60}#",
    r"&(?:[a-zA-Z]{2,30}|#\d{1,7}|#x[0-9a-fA-F]{1,6});",
    r"[\ufffc\ufdd0-\ufdef]",  # which mean something to us
]
PLACEHOLDER = regex.compile("|".join(_KINDS))
_SIGN = re.compile(r"[@{%$#&\u203c-\U0010ffff]|:[^ ]|[wW]{3}\.")  # every kind has one of these
_PICTURE = regex.compile(_EMOJI)


def may_have_markup(text: str) -> bool:
    return "<" in text or may_have_placeholders(text)


def may_have_placeholders(text: str) -> bool:
    """Many times quicker than looking for them."""
    return bool(_SIGN.search(text))


def is_picture(placeholder: str) -> bool:
    return bool(_PICTURE.match(placeholder))
