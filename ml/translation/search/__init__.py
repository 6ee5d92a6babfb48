"""Stage 4: translating the sentences, checking the hypotheses, and searching again for the faulty ones."""
