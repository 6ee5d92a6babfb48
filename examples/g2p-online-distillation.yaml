# Whenever a validation falls below the best so far, the best weights become the teacher.
kind: train
name: pronunciation-online
data: {train: g2p-fr-train, valid: g2p-fr-val}
tokenizer: {source: character, target: symbol}
model: {family: recurrent, width: 128, embedding_width: 64, dropout: 0.2}
objective:
  online_distillation: {teacher_weights: best}
training: {max_epochs: 20, batch_sentences: 64, num_validations: 20, selection_metric: sequence_accuracy}
validation: {metrics: [wer], batch_sentences: 500}
