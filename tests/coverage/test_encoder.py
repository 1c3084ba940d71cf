import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.word_encoder import WordEncoder, made_up_texts
from verbicl_core import hub
from verbicl_core.coverage import Encoder
from verbicl_core.coverage.encoder import ENGLISH, VectorCache
from verbicl_core.errors import UserError
from verbicl_core.records import EncoderSettings

MINILM = EncoderSettings(ENGLISH)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VERBICL_CACHE", str(tmp_path / "cache"))


def pieces(text):
    (tokens,) = Encoder(MINILM).encode([text])
    assert len(tokens.vectors) == len(tokens.offsets)
    return [text[start:end] for start, end in tokens.offsets]


def same(first, second):
    return np.array_equal(first.vectors, second.vectors) and np.array_equal(first.offsets, second.offsets)


def save_tiny_bert(folder, seed):
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "rain", "in", "oslo"]
    BertTokenizer(vocab={word: number for number, word in enumerate(vocabulary)}).save_pretrained(folder)
    torch.manual_seed(seed)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 3}
    model = BertModel(BertConfig(vocab_size=8, max_position_embeddings=12, initializer_range=0.5, **sizes))
    model.save_pretrained(folder)
    return model.eval()


def test_offsets_point_into_the_text_as_given():
    assert pieces("  Café 😀\tin\r\nOslo ") == ["Café", "😀", "in", "Oslo"]


@pytest.mark.parametrize("text", ["", " \n", "\u200b"])
def test_a_text_may_have_no_tokens(text):
    assert pieces(text) == pieces(text) == []


@pytest.mark.parametrize("text", ["a[SEP]b[CLS]", "half\ud83dway", "word " * 700 + "end"])
def test_no_part_of_a_text_is_lost(text):
    assert "".join(pieces(text)) == text.replace(" ", "")


def test_vectors_are_unit_and_depend_on_context():
    texts = ["the bank lent us money", "the bank raised its loan rates", "the bank of the muddy river"]
    money, loan, river = (tokens.vectors[1].astype(float) for tokens in Encoder(MINILM).encode(texts))
    assert np.linalg.norm(money) == pytest.approx(1, abs=1e-3)
    assert money @ loan > money @ river


def test_quick_vectors_are_close_and_never_take_the_place_of_exact_ones():
    texts = ["Mutations in the APC gene cause familial adenomatous polyposis.", "rain"]
    quick, exact = Encoder(MINILM).quick().encode(texts), Encoder(MINILM).encode(texts)
    for first, second in zip(quick, exact, strict=True):
        assert np.array_equal(first.offsets, second.offsets)
        assert (first.vectors.astype(float) * second.vectors).sum(axis=1).min() > 0.99
    if platform.machine() in ("x86_64", "AMD64") and str(hub.device()) == "cpu":
        assert not same(quick[0], exact[0])


def test_a_cached_pool_is_the_same_and_loads_no_model():
    texts = ["rain in oslo", "", "sun", "rain in oslo"]
    fresh = Encoder(MINILM).encode(texts)
    assert all(map(same, fresh, Encoder(MINILM).encode(texts)))
    script = f"""
import sys
import verbicl_core.retrieval, verbicl_core.selection
from verbicl_core.coverage import Encoder, choose_encoder
tokens = Encoder(choose_encoder({texts})).encode({texts})
print([len(text) for text in tokens], {{"torch", "transformers", "sklearn"}} & set(sys.modules))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout == "[3, 0, 1, 3] set()\n"


@pytest.mark.parametrize(("layer", "expected"), [(None, 3), (2, 2)])
def test_a_folder_gives_the_hidden_states_of_its_layer(tmp_path, layer, expected):
    import torch

    model = save_tiny_bert(tmp_path / "mine", seed=0)
    with torch.no_grad():
        states = model(torch.tensor([[2, 5, 6, 7, 3]]), output_hidden_states=True).hidden_states
    encoder = Encoder(EncoderSettings(str(tmp_path / "mine"), layer))
    short, long = encoder.encode(["Rain in Oslo", "rain " * 50])
    assert np.allclose(short.vectors, torch.nn.functional.normalize(states[expected][0, 1:-1]), atol=3e-4)
    assert len(long) == 50


def test_a_known_encoder_has_its_best_layer():
    assert Encoder(EncoderSettings("google-bert/bert-base-uncased")).layer == 9
    assert Encoder(EncoderSettings("bert-base-uncased", 4)).layer == 4


def test_a_folder_trained_again_meets_no_old_vectors(tmp_path):
    encodings = []
    for seed in range(2):
        save_tiny_bert(tmp_path / "mine", seed)
        encodings += Encoder(EncoderSettings(str(tmp_path / "mine"))).encode(["rain"])
    assert not same(*encodings)


def test_a_wrong_layer_or_folder_is_explained(tmp_path):
    save_tiny_bert(tmp_path / "mine", seed=0)
    with pytest.raises(UserError, match="from 1 to 3"):
        Encoder(EncoderSettings(str(tmp_path / "mine"), 4)).encode(["rain"])
    (tmp_path / "mine" / "model.safetensors").unlink()
    with pytest.raises(UserError, match="does not load as a text encoder"):
        Encoder(EncoderSettings(str(tmp_path / "mine"))).encode(["rain"])


def test_weights_that_are_cut_short_are_explained(tmp_path):
    save_tiny_bert(tmp_path / "mine", seed=0)
    weights = tmp_path / "mine" / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(UserError, match="does not load as a text encoder"):
        Encoder(EncoderSettings(str(tmp_path / "mine"))).encode(["rain"])


def encoded(count, seed=0):
    texts = made_up_texts(count, seed)
    return dict(zip(texts, WordEncoder().encode(texts), strict=True))


def test_the_cache_keeps_the_newest_within_its_cap(tmp_path):
    cache = VectorCache(tmp_path / "tokens", "encoder", max_bytes=100_000)
    batches = [encoded(20, seed) for seed in range(30)]
    for batch in batches:
        cache.write(batch)
    assert cache.read(batches[0]) == {}
    assert cache.read(batches[-1]).keys() == batches[-1].keys()
    assert (tmp_path / "tokens").stat().st_size < 150_000


def test_a_damaged_cache_starts_again(tmp_path):
    (tmp_path / "tokens").write_bytes(b"not a database" * 100)
    cache, batch = VectorCache(tmp_path / "tokens", "encoder"), encoded(3)
    assert cache.read(batch) == {}
    cache.write(batch)
    assert cache.read(batch).keys() == batch.keys()
    assert VectorCache(tmp_path / "tokens", "another encoder").read(batch) == {}


def test_a_cache_that_cannot_be_written_stops_nothing(tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert pieces("rain") == ["rain"]


def test_writers_share_the_cache(tmp_path):
    batches = [encoded(30, seed % 4) for seed in range(8)]
    with ThreadPoolExecutor(4) as workers:
        list(workers.map(lambda batch: VectorCache(tmp_path / "tokens", "encoder").write(batch), batches))
    for batch in batches:
        found = VectorCache(tmp_path / "tokens", "encoder").read(batch)
        assert all(same(found[text], batch[text]) for text in batch)


def test_several_cores_give_the_same_vectors_and_are_all_given_back():
    import torch

    from verbicl_core.coverage.network import Network

    network, before = Network(ENGLISH, hub.fetch(ENGLISH), 1, quick=True), torch.get_num_threads()
    texts, found = [f"Parcel {'very ' * 48 * n}late" for n in range(6)], []
    try:
        for cores in (1, 3):
            torch.set_num_threads(cores)
            found.append(np.concatenate([each.vectors for each in network.encode(texts)]))
            with ThreadPoolExecutor(1) as later:
                assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == cores
    finally:
        torch.set_num_threads(before)
    np.testing.assert_allclose(*found, atol=0.01)


@pytest.mark.parametrize("architecture", ["bert", "roberta", "xlm-roberta"])
def test_the_short_way_through_a_bert_gives_the_same_states(architecture):
    import torch
    from transformers import AutoConfig, AutoModel

    from verbicl_core import int8
    from verbicl_core.coverage import bert

    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    model = AutoModel.from_config(AutoConfig.for_model(architecture, vocab_size=50, **sizes)).eval()
    assert not bert.suits(model)
    if not int8.suits(model):
        pytest.skip("this processor has no int8 kernels")
    int8.quantise(model)
    with torch.inference_mode():
        one, three = torch.arange(3, 10).view(1, 7), torch.arange(3, 42).view(3, 13)
        assert bert.suits(model)
        for batches in ([one], [three, one]):
            expected = [model(input_ids=ids).last_hidden_state for ids in batches]
            torch.testing.assert_close(bert.forward_of(model)(batches), expected)
