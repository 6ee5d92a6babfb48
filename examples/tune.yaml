# The caption model, tuned on everyday sentences. It replays the captions, and so keeps them.
kind: tune
name: chat
base: captions
data: {train: tatoeba-train, valid: tatoeba-val}
training: {max_minutes: 3}
