# A translator that writes all tokens at once, sized for two cores.
kind: train
name: captions-flowseq
data: {train: multi30k-train, valid: multi30k-val}
tokenizer: {vocabulary_size: 4000}
model:
  family: flowseq
  width: 128
  num_encoder_layers: 3
  num_decoder_layers: 2
  feed_forward_width: 384
  dropout: 0.1
  inner_dropout: 0
  flow: {latent_width: 16, steps: [0, 1], coupling_width: 64}
training: {max_epochs: 12, batch_tokens: 1500, num_validations: 8}
