"""Threads and turns: background work, coalescing small requests, and fair shares among API keys."""
