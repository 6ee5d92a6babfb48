# One model that inflects words of three languages. One encoder reads the lemma, another its tags, and a gate chooses
# between them. Each corpus has lemma, form and tags, and is added with `--columns 1,2 --field tags=3`.
kind: train
name: inflection
data:
  train: [inflection-de-train, inflection-tr-train, inflection-fi-train]
  valid: [inflection-de-val, inflection-tr-val, inflection-fi-val]
tokenizer:
  source: character
  fields: {tags: {kind: symbol, separator: ";"}}
multilingual: {marking: embedding}
model: {family: recurrent, width: 192, embedding_width: 64, dropout: 0.2, combine: gate, attention_alpha: 1.5, gate_alpha: 1.5}
objective: {likelihood: entmax}
training: {max_epochs: 5, batch_sentences: 128, selection_metric: sequence_accuracy}
validation: {metrics: [edit_distance], batch_sentences: 500}
