# An agent learns to shift embeddings. The result sets it beside random vectors of the same length.
kind: attack
name: soft-actor-critic
model: captions
method: {kind: soft_actor_critic}
data: {train: multi30k-train, test: multi30k-test}
training: {max_updates: 100}
