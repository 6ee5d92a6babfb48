# The data and a budget are enough. Everything else is chosen from the corpus and the hardware.
kind: train
name: captions
data: {train: multi30k-train, valid: multi30k-val}
training: {max_minutes: 15}
