# A Transformer language model of whole words, on the German side of the same corpus.
kind: train
name: german
data: {train: multi30k-train, valid: multi30k-val, target_language: de}
tokenizer: {target: word}
model: {family: transformer_lm}
training: {max_minutes: 5}
