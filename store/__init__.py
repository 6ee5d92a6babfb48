"""Everything that the service keeps: the database's rows, the artifact folder, and the settings that locate both.

`tables` declares the rows. `jobs/`, `models/`, `auth/` (keys), `corpora`, `files`, `glossaries` and `documents` each
hold the queries of one domain, and `dependents` and `deletion` those that cross them. `artifacts`, `trash` and
`backups/` deal with the disk. A function that takes `db` works in the caller's transaction, and does not commit.
"""
