# The caption model, tuned on everyday sentences.
kind: tune
name: chat
base: captions
data: {train: tatoeba-train, valid: tatoeba-val}
training: {max_minutes: 3}
