"""Users' files in, stored corpora out."""
