# A model of one's own design, reproducible because its budget is counted in epochs.
kind: train
name: captions-deep
data: {train: multi30k-train, held_out_pairs: 200}
tokenizer: {vocabulary_size: 4000}
model: {preset: tiny, num_encoder_layers: 6, num_decoder_layers: 1, dropout: 0.2}
training: {max_epochs: 10, seed: 7, validate_every: 500, selection_metric: loss}
