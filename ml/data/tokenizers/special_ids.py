"""The ids that mean the same in every vocabulary, and the limits on lengths. Checkpoints depend on these ids."""

PAD, UNKNOWN, BOS, EOS = range(4)

# Set aside because tuning keeps a model's vocabulary. No text encodes to them, however it is spelt.
TAGS = range(4, 36)
LANGUAGES = range(36, 100)
PLACEHOLDERS = range(100, 132)
RESERVED = {"tag": TAGS, "language": LANGUAGES, "placeholder": PLACEHOLDERS}
# The placeholders that models learn. A sentence takes them in turn, so each is seen often.
LEARNED_PLACEHOLDERS = PLACEHOLDERS[:4]
HINT_MARKERS = PLACEHOLDERS[-3:]  # which go before a match, a term and a context

NUM_RESERVED = PLACEHOLDERS.stop
NUM_FIXED = NUM_RESERVED + 256  # among subwords, the bytes come next, and after them the learned pieces
SPACE = "\u2581"  # how a piece spells a space

# The longest source and output that a model takes and gives, in tokens, EOS included.
MAX_SOURCE_TOKENS = 1024
MAX_OUTPUT_TOKENS = 2048
# The tokens that an output may have beyond a multiple of its source's length.
LENGTH_SLACK = 10
