# All its weights, tuned on software documentation.
kind: tune
name: docs
base: t5
data: {train: software-train, valid: software-val}
training: {max_minutes: 10}
