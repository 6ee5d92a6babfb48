# Two edits a sentence, each the worst of the 16 that the model's gradient points to.
kind: attack
name: gradient
model: captions
method: {kind: gradient, max_edits: 2}
data: {test: multi30k-test}
