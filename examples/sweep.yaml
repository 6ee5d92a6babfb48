# Search for a better tuning, and serve it only if it beats the one in service without forgetting more.
kind: sweep
name: chat
recipe:
  kind: tune
  base: captions
  data: {train: tatoeba-train, valid: tatoeba-val}
  training: {max_updates: 400}
search:
  training.learning_rate: {low: 2e-4, high: 4e-3, log: true}
  model.dropout: {choices: [0.1, 0.2, 0.3]}
trials: 8
gate:
  better_on: tatoeba-test
  keeps: [{corpus: multi30k-test, max_loss: 1}]
