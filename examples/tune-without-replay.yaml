# The same, for a model that will never see a caption again, and so may forget them.
kind: tune
name: chat-only
base: captions
data: {train: tatoeba-train, valid: tatoeba-val}
training: {max_minutes: 3}
tuning: {replay: 0}
