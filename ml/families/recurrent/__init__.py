"""The recurrent encoder-decoder with attention, and its language model."""
