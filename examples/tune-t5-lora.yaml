# The same with adapters, which need less memory.
kind: tune
name: docs-lora
base: t5
data: {train: software-train, valid: software-val}
training: {max_minutes: 10}
tuning: {lora: {rank: 16}}
