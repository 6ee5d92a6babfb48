"""Tolmach's public Python API is the three names below. Every submodule is internal and may change."""

from tolmach.client import Client
from tolmach.errors import TolmachError
from tolmach.local import load_translator

__all__ = ["Client", "TolmachError", "load_translator"]
