"""Attacks that learn their edits by reinforcement, against a discriminator.

There are two agents. The attacker replaces tokens, and is trained by `actor_critic`. The rephraser shifts embeddings,
and is trained by `soft_actor_critic`. Both play in `environment`, and `learner` puts either into the training loop.
"""
