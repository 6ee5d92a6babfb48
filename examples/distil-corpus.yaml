# The first step of distilling: the teacher translates its own training sources. Then comes distil.yaml.
kind: translate
name: captions-distilled
model: captions
data: {text: multi30k-train}
