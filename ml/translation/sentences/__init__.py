"""Stage 3: cutting a passage into sentences, and spelling each as the model reads it."""
