# One model for both directions. The temperature has the smaller corpus come more often than its size would.
kind: train
name: both-ways
data:
  train: [multi30k-train, {corpus: tatoeba-train, reverse: true}]
  valid: multi30k-val
  temperature: 5
multilingual: {}
training: {max_minutes: 15}
