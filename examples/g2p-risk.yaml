# Minimum risk training: the model of g2p.yaml learns to lower the edit distance of its own draws.
kind: tune
name: pronunciation-risk
base: pronunciation
data: {train: g2p-fr-train, valid: g2p-fr-val}
objective:
  risk: {schedule: mtl, candidates: sample, num_candidates: 8, cost: edit_distance}
training: {max_epochs: 2, batch_sentences: 64, num_validations: 4, selection_metric: wer}
validation: {metrics: [sequence_accuracy], batch_sentences: 500}
