"""The one translation service behind our own routes and the other protocols.

A request is let in by `admission`, given a model by `selection` and `detection`, finds that loaded in `cache`, and has
its sentences searched in the batches of `batching`. `service` leads it through them.
"""
