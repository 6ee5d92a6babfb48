# Tunes on what the memory `product` has gained since the served version of `software` last learned from it. Some of
# those entries are held out to validate on, and others for the gate, which the new version must pass to be served.
kind: tune
name: software
base: software
data: {memory: product}
