"""All the learning and decoding. Knows files and tensors; knows no HTTP, SQL or Celery."""
