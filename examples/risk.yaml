# Minimum risk training: the model of recurrent.yaml learns to raise the BLEU of its own draws.
kind: tune
name: captions-risk
base: captions-recurrent
data: {train: multi30k-train, valid: multi30k-val}
objective:
  risk: {schedule: warmup, candidates: sample, num_candidates: 8, cost: bleu, sharpness: 0.05}
training: {max_updates: 200, batch_sentences: 32, learning_rate: 0.0002, num_validations: 2}
