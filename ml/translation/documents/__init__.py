"""Files that come back translated in their own format.

`formats.open_document` reads a file as a `Document`, `languages` checks that it fits the model, the pipeline
translates its units, and the document writes itself anew with their translations. For a review, `segments` cuts it
into what a reviewer sees, `edits` checks their corrections, and `revision` brings those to bear on other segments.
"""
