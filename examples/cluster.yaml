# Two machines with four GPUs each, until validation stops improving.
kind: train
name: cluster
data: {train: multi30k-train, valid: multi30k-val}
model: {preset: small, dropout: 0.3}
training:
  max_epochs: 200
  batch_tokens: 1000
  schedule: inverse_sqrt
  moving_average: {kind: exponential, start_epoch: 5}
  validate_every: 200
  selection_metric: chrf
  early_stopping: {patience: 10}
validation: {decode_after: 1000}
resources: {device: cuda, processes: 4, nodes: 2}
