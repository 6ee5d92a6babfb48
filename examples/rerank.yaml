# A model alone, and with a language model choosing among its ten best. The weight is tuned on the validation corpus.
kind: evaluate
models: [captions-recurrent]
data: {test: multi30k-test}
metrics: [bleu]
search: {beam_size: 10}
rerank: {model: english, valid: multi30k-val}
