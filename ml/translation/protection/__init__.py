"""Stage 2: finding in a passage what the model must not see, such as format arguments, paths and addresses."""
