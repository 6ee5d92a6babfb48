"""Everything that the service keeps: the database's rows, the artifact folder, and the settings that locate both.

A function that takes `db` works within the caller's transaction, and leaves the commit to the caller.
"""
