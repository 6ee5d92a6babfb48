# Tunes on noisy sources, then attacks the base, the result and a control with fresh noise.
kind: tune
name: captions-hardened
base: captions
data: {train: multi30k-train, valid: multi30k-val}
harden:
  method:
    kind: noise
    rate: 0.25
    # Twice, because German loses most with its capitals.
    kinds: [keyboard_typos, swapped_letters, dropped_letters, all_capitals, no_capitals, no_capitals, lost_accents, lost_punctuation]
  weight: 0.7
  attack: {kind: noise}
  test: multi30k-test
training: {max_minutes: 10, num_validations: 1}
checkpoints: {average_best: false}
