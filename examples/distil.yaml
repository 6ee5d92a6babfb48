# A small student of the corpus from distil-corpus.yaml. The teacher's translations are more regular than people's,
# so it loses little with beam_size 1. The encoder runs once and the decoder for each token, so that is thin.
kind: train
name: captions-student
data: {train: captions-distilled, valid: multi30k-val}
tokenizer: {reuse: captions}
model: {preset: micro, num_encoder_layers: 3, num_decoder_layers: 1, inner_dropout: 0}
training: {max_minutes: 8}
decoding: {shortlist: true}
