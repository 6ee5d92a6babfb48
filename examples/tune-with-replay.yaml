# The same, with some of the captions replayed so that it forgets less.
kind: tune
name: chat-and-captions
base: captions
data:
  train:
    - {corpus: tatoeba-train, weight: 4}
    - {corpus: multi30k-train, weight: 1}
  valid: tatoeba-val
training: {max_minutes: 3}
