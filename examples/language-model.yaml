# An LSTM language model of the English side of a corpus. Monolingual text serves too.
kind: train
name: english
data: {train: multi30k-train, valid: multi30k-val}
tokenizer: {vocabulary_size: 4000}
model: {family: recurrent_lm, width: 256, embedding_width: 128, dropout: 0.1}
training: {max_epochs: 4, num_validations: 2}
