"""Texts in, scored hypotheses out, on either engine."""
