# Word-level distillation: a small GRU, under sparsemax, learns the probabilities of the model of g2p.yaml.
kind: train
name: pronunciation-student
data: {train: g2p-fr-train, valid: g2p-fr-val}
model: {family: recurrent, cell: gru, width: 64, dropout: 0.1}
objective:
  likelihood: sparsemax
  distillation: {teacher: pronunciation, weight: 0.5, combine: interpolation}
training: {max_epochs: 20, batch_sentences: 64, selection_metric: sequence_accuracy}
validation: {metrics: [wer], batch_sentences: 500}
