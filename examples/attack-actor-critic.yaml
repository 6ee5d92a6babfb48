# An agent learns which tokens to replace. The result sets it beside random edits at the same rate.
kind: attack
name: actor-critic
model: captions
method: {kind: actor_critic}
data: {train: multi30k-train, test: multi30k-test}
training: {max_updates: 450, max_minutes: 20}
