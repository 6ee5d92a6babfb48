"""Training, whatever is trained. Start reading at `loop`, and go on to `learner`, `trainer` and `objectives`."""
