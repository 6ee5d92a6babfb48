"""Case: a source is truecased for the model, and its translation follows it. Start at `truecaser`."""
