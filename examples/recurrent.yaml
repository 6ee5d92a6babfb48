# An LSTM encoder-decoder with attention and input feeding.
kind: train
name: captions-recurrent
data: {train: multi30k-train, valid: multi30k-val}
tokenizer: {vocabulary_size: 4000}
model: {family: recurrent, width: 256, embedding_width: 128, dropout: 0.1}
training: {max_epochs: 4, num_validations: 2}
