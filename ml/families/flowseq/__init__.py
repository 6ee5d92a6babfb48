"""FlowSeq (Ma et al., 2019): a latent vector for each target position, from which all tokens are read at once."""
