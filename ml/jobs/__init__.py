"""One function per kind of job, and the process that runs it."""
