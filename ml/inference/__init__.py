"""From next-token scores to whole translations: beam search, sampling, rescoring and the engines."""
