"""The systems that Tolmach is measured beside."""
