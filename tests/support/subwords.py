from tolmach.ml.text.tokenizer import Tokenizer
from tolmach.ml.text.vocabularies import Subwords


def learn_subwords(texts, max_size):
    return Tokenizer(Subwords.learn(texts, max_size).proto)
