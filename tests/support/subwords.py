from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.data.tokenizers.vocabularies import Subwords


def learn_subwords(texts, max_size):
    return Tokenizer(Subwords.learn(texts, max_size).proto)
