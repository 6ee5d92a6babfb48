# From spelling to pronunciation, with a smoothed sparse loss. The corpora have a word, a tab, and its phones with
# spaces between them.
kind: train
name: pronunciation
data: {train: g2p-fr-train, valid: g2p-fr-val}
tokenizer: {source: character, target: symbol}
model: {family: recurrent, width: 192, embedding_width: 64, dropout: 0.3, attention_alpha: 1.5}
objective:
  likelihood: {kind: entmax, alpha: 1.5}
training:
  max_epochs: 16
  batch_sentences: 64
  label_smoothing: 0.001
  num_validations: 4
  selection_metric: sequence_accuracy
validation: {metrics: [wer], batch_sentences: 500}
