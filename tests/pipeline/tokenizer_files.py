"""A small tokenizer of each family, and texts on which versions of the library might part ways."""

from tokenizers import Tokenizer
from tokenizers.implementations import BertWordPieceTokenizer, ByteLevelBPETokenizer, SentencePieceUnigramTokenizer
from tokenizers.processors import TemplateProcessing

from harness.tiny_models import EXAMPLE
from nlu_trainer.data.normalization import with_folding
from nlu_trainer.data.vocabulary import make_word_vocabulary
from nlu_trainer.fit.added_tokens import add_tokens
from nlu_trainer.recipe import RmcnnSettings

TEXTS = [
    "Book a table, please!",
    "book a tabel pleaes",
    "they didn't, and don\N{RIGHT SINGLE QUOTATION MARK}t",
    "a [SEP] b [CLS][UNK] [PAD] ##ing",
    "crème brûlée, cre\N{COMBINING GRAVE ACCENT}me, Straße, İstanbul",
    "我要退款 नमस्ते مرحبا 👍🏽",
    "  tab\tline\nnull\0 \N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE} ",
    "x" * 101,
    "a table for two " * 40,
    "",
]


def write_tokenizers(folder):
    """Each file asks for padding and truncation, as many on the Hugging Face Hub do."""
    lines = (EXAMPLE / "train.csv").read_text().splitlines()
    markers = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
    tokenizers = {"words": make_word_vocabulary(lines, RmcnnSettings(tokens="words"))[0]}
    for name, learner, options in [
        ("uncased", BertWordPieceTokenizer(), {}),
        ("cased", BertWordPieceTokenizer(lowercase=False), {}),
        ("bytes", ByteLevelBPETokenizer(), {}),
        ("unigram", SentencePieceUnigramTokenizer(), {"unk_token": "[UNK]"}),
    ]:
        learner.train_from_iterator(lines, vocab_size=800, special_tokens=markers, show_progress=False, **options)
        tokenizers[name] = Tokenizer.from_str(learner.to_str())
        tokenizers[name].post_processor = TemplateProcessing("[CLS] $A [SEP]", None, [("[CLS]", 2), ("[SEP]", 3)])
    for name in ("uncased", "bytes", "unigram"):
        tokenizers[f"folding_{name}"] = with_folding(tokenizers[name], TEXTS)
        add_tokens(tokenizers[f"folding_{name}"], TEXTS)
    for name, tokenizer in tokenizers.items():
        tokenizer.enable_padding(length=20)
        tokenizer.enable_truncation(8)
        tokenizer.save(str(folder / f"{name}.json"))
    return [folder / f"{name}.json" for name in tokenizers]
