"""How good a model's outputs are: a table of metrics, scores of a corpus, and tests of significance."""
