"""Tables of any kind: CSV, TSV, workbooks and JSON Lines."""
