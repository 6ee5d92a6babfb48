# A vocabulary for each side: BPE with dropout for the source, and unigram pieces for the target.
kind: train
name: everyday
data: {train: tatoeba-train, valid: tatoeba-val}
tokenizer: {source: bpe, target: unigram, vocabulary_size: 2000}
objective: {smoothing: szegedy}
training: {max_minutes: 10, bpe_dropout: 0.1}
