"""Tiny Hugging Face models with random weights, saved as the hub would serve them."""

import io
import json

import sentencepiece
import torch
import transformers

from tolmach.cli.demo.phrasebook import pairs

BART_LIKE = {
    "d_model": 32, "encoder_layers": 1, "decoder_layers": 2, "encoder_attention_heads": 2, "decoder_attention_heads": 2,
    "encoder_ffn_dim": 48, "decoder_ffn_dim": 48, "max_position_embeddings": 128, "init_std": 0.2,
    "scale_embedding": True,
}  # fmt: skip


def _pieces(path, side=slice(None), **options):
    model = io.BytesIO()
    texts = (text for pair in pairs(300) for text in pair[side])
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=texts, model_writer=model, vocab_size=90, hard_vocab_limit=False, minloglevel=2, **options
    )
    path.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [(processor.id_to_piece(n), processor.get_score(n)) for n in range(3, len(processor))]


def _vocabulary(folder, tokens):
    (folder / "vocab.json").write_text(json.dumps({token: n for n, token in enumerate(dict.fromkeys(tokens))}))
    return str(folder / "vocab.json")


def marian(folder):
    """With several target languages, an output bias, and its weights as a pickle, as many OPUS-MT models have."""
    sides = [folder / "source.spm", folder / "target.spm"]
    pieces = [piece for n, path in enumerate(sides) for piece, _ in _pieces(path, slice(n, n + 1))]
    vocabulary = _vocabulary(folder, ["</s>", "<unk>", *pieces, ">>fra<<", ">>eng<<", "<pad>"])
    tokenizer = transformers.MarianTokenizer(*map(str, sides), vocabulary)
    pad = tokenizer.pad_token_id
    ids = {"vocab_size": pad + 1, "pad_token_id": pad, "decoder_start_token_id": pad, "eos_token_id": 0}
    model = transformers.MarianMTModel(transformers.MarianConfig(**BART_LIKE, **ids, activation_function="swish"))
    model.final_logits_bias.normal_()
    return model, tokenizer


def m2m(folder):
    pieces = [piece for piece, _ in _pieces(folder / "sentencepiece.bpe.model")]
    vocabulary = _vocabulary(folder, ["<s>", "<pad>", "</s>", "<unk>", *pieces])
    tokenizer = transformers.M2M100Tokenizer(vocabulary, str(folder / "sentencepiece.bpe.model"), "de", "en")
    config = transformers.M2M100Config(**BART_LIKE, vocab_size=len(pieces) + 4 + 108)
    return transformers.M2M100ForConditionalGeneration(config), tokenizer


def nllb(folder):
    letters = sorted({letter for pair in pairs(300) for text in pair for letter in text.replace(" ", "▁")})
    vocabulary = {token: n for n, token in enumerate(["<s>", "<pad>", "</s>", "<unk>", *letters])}
    tokenizer = transformers.NllbTokenizer(vocab=vocabulary, merges=[], src_lang="deu_Latn", tgt_lang="eng_Latn")
    config = transformers.M2M100Config(**BART_LIKE, vocab_size=len(tokenizer) + 2)
    return transformers.M2M100ForConditionalGeneration(config), tokenizer


def t5(folder):
    """With an output projection of its own, as the later T5s have."""
    vocabulary = [("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), *_pieces(folder / "unused.model")]
    tokenizer = transformers.T5Tokenizer(vocab=vocabulary, extra_ids=0)
    sizes = {"d_model": 32, "d_kv": 16, "d_ff": 48, "num_layers": 1, "num_heads": 2, "vocab_size": len(vocabulary) + 3}
    tasks = {"translation_de_to_en": {"prefix": "the cat: "}}
    config = transformers.T5Config(
        **sizes, decoder_start_token_id=0, task_specific_params=tasks, tie_word_embeddings=False
    )
    model = transformers.T5ForConditionalGeneration(config)
    model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight) / 3)
    return model, tokenizer


def save(build, folder):
    folder.mkdir()
    torch.manual_seed(0)
    model, tokenizer = build(folder)
    tokenizer.save_pretrained(folder)
    if build is marian:
        model.config.save_pretrained(folder)
        torch.save(model.state_dict(), folder / "pytorch_model.bin")
    else:
        model.save_pretrained(folder)
    return model.eval(), tokenizer
