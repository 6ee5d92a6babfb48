from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.data.tokenizers.vocabularies import SubwordVocabulary


def learn_subwords(texts, max_size):
    return Tokenizer(SubwordVocabulary.learn(texts, max_size).proto)
