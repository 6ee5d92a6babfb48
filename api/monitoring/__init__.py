"""What operators watch: health, Prometheus metrics, workers and the stream of changes."""
