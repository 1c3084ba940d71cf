"""The short cuts in local decoding change nothing. Tiny random networks stand for each architecture."""

import json
from itertools import islice

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoConfig, AutoModelForCausalLM

from verbicl_core import int8
from verbicl_core.models.local.beam_search import is_looping, line_end, object_end
from verbicl_core.models.local.decoding import Decoder, Prompt

SIZES = {
    "vocab_size": 24,
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.1,
    **dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id")),
}
WHOLE_SLIDING_AND_LEARNT_POSITIONS = [("llama", {}), ("mistral", {"sliding_window": 16}), ("gpt2", {})]


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def tiny(kind, **options):
    torch.manual_seed(0)
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **SIZES, **options)).eval()


def tokens(count, seed):
    return torch.randint(24, (count,), generator=torch.Generator().manual_seed(seed)).tolist()


def written(decoder, prompt, temperature=0.0, seed=0):
    return list(islice(decoder.generate(prompt, temperature, seed), 30))


@pytest.mark.parametrize(("kind", "options"), WHOLE_SLIDING_AND_LEARNT_POSITIONS)
def test_greedy_decoding_equals_generate(kind, options):
    network = tiny(kind, **options)
    decoder = Decoder(network)
    for seed in (1, 2):
        prompt = tokens(20, 0) + tokens(300, seed)
        plain = network.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=30)
        assert [token for token, _ in written(decoder, Prompt(prompt, (20,)))] == plain[
            0, len(prompt) :
        ].tolist()


@pytest.mark.parametrize(("kind", "options"), WHOLE_SLIDING_AND_LEARNT_POSITIONS)
def test_a_choice_scores_as_its_whole_continuation(kind, options):
    network = tiny(kind, **options)
    prompt, choices, endings = tokens(40, 0), [[3], [3, 4], [5, 6, 7]], [0, 1]
    expected = []
    for choice in choices:
        scores = network(torch.tensor([prompt + choice])).logits[0, len(prompt) - 1 :].log_softmax(-1)
        expected.append(float(scores[range(len(choice)), choice].sum() + scores[-1, endings].logsumexp(0)))
    assert Decoder(network).score(Prompt(prompt, (10,)), choices, endings).tolist() == pytest.approx(
        expected, 1e-4
    )


@pytest.mark.parametrize("temperature", [0.0, 1.0])
def test_a_reply_is_bit_for_bit_the_same_whatever_came_before(temperature):
    network = tiny("llama")
    int8.quantise(network)
    prompt = Prompt(tokens(30, 0) + tokens(400, 1), (30,))
    alone = written(Decoder(network), prompt, temperature)
    decoder = Decoder(network)
    for shared_tokens in (10, 30, 100, 300, 430):
        written(decoder, Prompt(prompt.tokens[:shared_tokens] + tokens(50, 2), (30,)), temperature)
        assert written(decoder, prompt, temperature) == alone


def test_shared_tokens_are_read_once_and_good_guesses_save_passes():
    network = tiny("llama")
    network.lm_head.weight.zero_()  # it always writes token 0
    passes = []
    network.register_forward_pre_hook(lambda _, inputs: passes.append(inputs[0].shape[1]))
    decoder = Decoder(network)
    for seed in (1, 2):
        written(decoder, Prompt([0] * 100 + tokens(20, seed), (100,)))
    assert passes.count(100) == 1
    assert len(passes) < 40


@pytest.mark.parametrize("kind", sorted(int8.ARCHITECTURES))
def test_int8_stays_close_to_float32(kind):
    network = tiny(kind)
    if not int8.suits(network):
        pytest.skip("this CPU or this torch has no int8 kernel")
    ids = torch.tensor([tokens(50, 0)])
    exact = network(ids).logits
    int8.quantise(network)
    assert 0 < (network(ids).logits - exact).norm() / exact.norm() < 0.08


def test_a_line_ends_at_the_first_break_after_content():
    assert line_end(" \n\n yes\nInput:") == 7
    assert line_end("\n yes") is None


@given(
    st.dictionaries(st.text('{}"\\a'), st.dictionaries(st.text('{}"\\'), st.text('{}"\\\n'))), st.text('{}"a')
)
def test_an_object_ends_at_its_closing_brace_and_no_sooner(value, after):
    text = json.dumps(value)
    assert object_end(text + after) == len(text)
    assert all(object_end(text[:cut]) is None for cut in range(len(text)))


def test_a_loop_is_many_repeats_not_a_few():
    mention = list(range(12))
    assert not is_looping([99, *mention * 5])
    assert not is_looping([7] * 20)
    assert is_looping([99, *mention * 8])
