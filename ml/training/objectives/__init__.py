"""What training minimises.

The usual loss, label-smoothed cross-entropy, is a `terms.WeightedSum` whose only term is `likelihood.Likelihood`, and
`cross_entropy` computes it. `objective` has the interface that the trainer calls.
"""
