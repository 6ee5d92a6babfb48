"""The one translation service behind our own routes and the other protocols.

A request is let in by `admission`, given a model by `selection` and `detection`, finds that loaded in `cache`, and has
its sentences searched in the batches of `batching`. `service` leads it through them.

The work on the texts is in `ml`: `translation.pipeline` cuts them into sentences, `translation.search.sentence_search`
hands those to the batcher, and that calls the engine which `serving.engines` has chosen. As a rule this is CTranslate2,
with its own beam search. PyTorch's is in `inference.beam`.
"""
