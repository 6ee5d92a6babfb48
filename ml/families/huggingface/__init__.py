"""Hugging Face translation models, behind the same seams as our own. Needs the extra `pretrained`."""
