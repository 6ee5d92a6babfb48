# Tunes on noisy sources, then attacks the base, the result and a control with the default noise.
kind: tune
name: captions-hardened
base: captions
data: {train: multi30k-train, held_out_pairs: 200}
harden:
  method:
    kind: noise
    rate: 0.12
    # Several kinds at once teach more in each update. Capitals are spelt letter by letter, and take longest to learn.
    kinds:
      - all_capitals
      - [keyboard_typos, swapped_letters, dropped_letters]
      - [no_capitals, lost_accents, lost_punctuation]
      - all_capitals
      - [keyboard_typos, swapped_letters, dropped_letters, lost_accents]
      - [keyboard_typos, swapped_letters, dropped_letters, no_capitals]
      - all_capitals
      - [keyboard_typos, swapped_letters, dropped_letters]
  weight: 0.8
  attack: noise
  test: multi30k-test
# The decoder knows its language already. Without it, updates are quicker and clean text suffers less.
tuning: {freeze: [decoder]}
training: {max_minutes: 10, learning_rate: 0.0015, batch_tokens: 700, num_validations: 1}
checkpoints: {average_best: false}
