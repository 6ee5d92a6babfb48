"""Training, whatever is trained. Start reading at `loop`, and go on to `learner`, `trainer` and `objectives`.

`loop` decides when to update, validate and save, `learner` does those for a model, and `trainer` makes one step of the
optimiser.
"""
