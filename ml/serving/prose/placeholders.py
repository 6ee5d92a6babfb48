"""What must come through a translation unchanged. Every repetition is bounded or anchored, so matching is linear."""

import regex

# Stands in a passage's text for each thing that is kept.
KEPT = "\ufffc"

_EMOJI = r"(?:\p{Extended_Pictographic}(?<![©®™])|\p{Regional_Indicator}|[0-9#*]\ufe0f?\u20e3)"
_EMOJI_PARTS = r"[\ufe0f\u200d\p{Emoji_Modifier}\U000e0020-\U000e007f]"
_IN_URL = r"""[^\s<>"“”„«»()\[\]\ufffc\u3000-\u303f\uff00-\uffef]"""
_KINDS = [
    rf"""(?i:\b(?:[a-z][a-z0-9+]{{1,15}}://|mailto:|www\.)(?:{_IN_URL}|[(\[]{_IN_URL}{{0,200}}[)\]])+(?<![.,;:!?'’…]))""",
    r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}",
    rf"(?:{_EMOJI}{_EMOJI_PARTS}*)+",
    r"\{\{\{?[^{}\n]{1,200}\}\}\}?",
    r"\{%[^{}\n]{1,200}%\}",
    r"[$%#]?\{[^{}\n]{0,100}\}",
    # printf, but not the sign in `50% of` or `100%ig`.
    r"%%|%(?:\d{1,2}\$|\(\w{1,60}\))[-+#0]{0,3}[\d*]{0,3}(?:\.[\d*]{1,3})?(?:hh|ll|[hlzj])?[a-zA-Z@]",
    r"%\w{1,60}%(?!\w)",
    r"(?<!\d)%[-+#0]{0,3}[\d*]{0,3}(?:\.[\d*]{1,3})?(?:hh|ll|[hlzj])?[diouxXeEfFgGcsprb@]|(?<!\d)%\d{1,2}",
    r"\$[A-Za-z_]\w{0,60}\$?",
    r"#[A-Z][A-Z0-9_]{0,60}#",
    r"&(?:[a-zA-Z]{2,30}|#\d{1,7}|#x[0-9a-fA-F]{1,6});",
    r"[\ufffc\ufdd0-\ufdef]",  # which mean something to us
]
PLACEHOLDER = regex.compile("|".join(_KINDS))
_PICTURE = regex.compile(_EMOJI)


def is_picture(placeholder: str) -> bool:
    return bool(_PICTURE.match(placeholder))
