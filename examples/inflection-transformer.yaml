# The task of inflection.yaml for a Transformer with two encoders. A tag names the language, each language trains on
# its own characters alone, and the decoder must tell the language at every step.
kind: train
name: inflection-transformer
data:
  train: [inflection-de-train, inflection-tr-train, inflection-fi-train]
  valid: [inflection-de-val, inflection-tr-val, inflection-fi-val]
tokenizer:
  source: character
  fields: {tags: {kind: symbol, separator: ";"}}
multilingual: {marking: token, mask_training: true}
model: {preset: micro, combine: gate}
objective:
  smoothing: {kind: fenchel_young, distribution: unigram}
  language: {weight: 0.1}
training: {max_epochs: 5, batch_sentences: 128, selection_metric: sequence_accuracy}
validation: {metrics: [edit_distance], batch_sentences: 500}
