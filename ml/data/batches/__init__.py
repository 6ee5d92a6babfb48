"""From stored corpora to the batches that a model trains and validates on."""
