"""Against upstream's real model class and prompt builder, with tiny random weights.

Needs torch, transformers 4.53.3, and DUPLEX_SIM_F_ACTOR naming a clone of github.com/MaikeZuefle/f-actor.
"""

import os
import re
import shutil

import numpy as np
import pytest

from duplex_sim.agents.builtin.f_actor import (
    CODES,
    FRAME,
    TEMPERATURE,
    TOP_K,
    Checkout,
    DialogueDecoder,
    FActor,
    UpstreamModel,
)
from duplex_sim.errors import InputError

CHECKOUT = os.environ.get("DUPLEX_SIM_F_ACTOR", "")
pytestmark = [pytest.mark.peer, pytest.mark.skipif(not CHECKOUT, reason="DUPLEX_SIM_F_ACTOR is not set")]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """The model as it was before saving, its tokenizer, and the folder that holds both."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    import tokenizers

    checkout, folder = Checkout(CHECKOUT), tmp_path_factory.mktemp("weights")
    # Upstream takes an audio id that equals the padding id for padding, so that id must lie above them all.
    words = ["?", "You", "Narrative", "dialogue", ":", "-", *(f"w{n}" for n in range(4100)), "<end>"]
    core = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: n for n, w in enumerate(words)}, "?"))
    core.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<end>")
    tokenizer.add_special_tokens({"additional_special_tokens": ["<|SOS|>", *checkout.markers()]})
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=0.2,  # large enough that attention, and so the history, matters
        tie_word_embeddings=True,
        num_dsus=4,
        audio_vocab_size=CODES,
        text_stream=True,
        multi_text_stream=False,
        use_speaker_embedding=True,
        calc_loss_on_c1_only=False,
    )
    torch.manual_seed(0)
    net = checkout.model_class()(config)
    net.pad_token_id = tokenizer.eos_token_id
    net.init_speaker_embed_proj(192)
    net.init_dsu_heads()
    net.init_audio_embeds()
    net.eval().save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return net, tokenizer, folder


class NoiseCodec:
    random = np.random.default_rng(0)

    def encode(self, audio):
        return self.random.integers(CODES, size=(4, len(audio) // FRAME))

    def decode(self, codes):
        return np.zeros(codes.shape[1] * FRAME, np.float32)


class Watched(UpstreamModel):
    def begin(self, prompt, voice):
        logits, cache = super().begin(prompt, voice)
        self.audio, self.text, self.logits = [], [], [logits]
        return logits, cache

    def step(self, cache, own, user, token):
        self.audio.append([*own, *user])
        self.text.append([token])
        self.logits.append(super().step(cache, own, user, token))
        return self.logits[-1]


@pytest.mark.parametrize("cached", [True, False])
@pytest.mark.parametrize("shard_size", ["1GB", "1MB"])
def test_our_steps_give_the_logits_of_upstreams_forward(tiny, tmp_path, shard_size, cached):
    import torch
    import transformers

    net, tokenizer, _ = tiny
    net.save_pretrained(tmp_path, max_shard_size=shard_size)
    tokenizer.save_pretrained(tmp_path)
    agent = FActor(CHECKOUT)
    ours, prompt = Watched(agent.checkout, tmp_path, "cpu"), agent.prompt_for("You w1 w2.")
    dialogue = DialogueDecoder(ours, NoiseCodec(), lookahead=1, seed=0)
    dialogue.begin(prompt, agent.voice)
    for _ in range(40):
        dialogue.step(np.zeros(FRAME, np.float32))
    assert len(ours.logits) == 43

    inputs, cache, worst = tokenizer([prompt], return_tensors="pt"), transformers.DynamicCache(), 0
    audio, text = torch.tensor(ours.audio).T[None], torch.tensor(ours.text).T[None]
    for step, logits in enumerate(ours.logits):
        with torch.no_grad():
            theirs = net.forward(
                input_ids=inputs.input_ids,
                attention_mask=inputs.attention_mask,
                dsu_ids=audio[..., :step],
                text_stream_ids=text[..., :step],
                spk_emb=[agent.voice],
                inference=True,
                need_loss=False,
                use_cache=True,
                past_key_values=cache if cached else transformers.DynamicCache(),
            )
        worst = np.max(
            [
                worst,
                np.abs(theirs["logits"][0, -1, :4].numpy() - logits.audio).max(),
                np.abs(theirs["ts_logits"][0, -1, 0].numpy() - logits.text).max(),
            ]
        )
    print(f"largest difference {worst:.2g}")
    assert worst < 1e-4


def test_we_sample_from_upstreams_distribution(tiny):
    import torch

    logits = np.random.default_rng(0).normal(scale=3, size=CODES).astype(np.float32)
    theirs = tiny[0].sample_next_token(torch.tensor(logits), temperature=TEMPERATURE, top_k=TOP_K).numpy()
    dialogue = DialogueDecoder(None, None, lookahead=0, seed=0)
    ours = np.bincount([dialogue._sample(logits) for _ in range(20_000)], minlength=CODES) / 20_000
    assert np.array_equal(ours > 0, theirs > 0)
    assert np.abs(ours - theirs).max() < 0.01


@pytest.mark.parametrize("layer", ["dsu_head", "audio_embeds", "speaker_embed_proj", "model.layers.1"])
def test_a_checkpoint_that_lacks_a_layer_is_refused(tiny, tmp_path, layer):
    from safetensors.torch import load_file, save_file

    shutil.copytree(tiny[2], tmp_path, dirs_exist_ok=True)
    kept = {k: v for k, v in load_file(tiny[2] / "model.safetensors").items() if not k.startswith(layer)}
    save_file(kept, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match=f"no weights for {layer}"):
        UpstreamModel(Checkout(CHECKOUT), tmp_path, "cpu")


def test_markers_are_known_as_the_tokenizer_spells_them(tiny):
    _, tokenizer, folder = tiny
    model = UpstreamModel(Checkout(CHECKOUT), folder, "cpu")
    tokens = tokenizer.convert_tokens_to_ids(["[WORD_PAD]", "[BC40]", "<|SOS|>", "<end>", "You"])
    assert [model.spell([token]) in model.markers for token in tokens] == [True] * 4 + [False]


@pytest.mark.parametrize(("backchannels", "interruptions", "starts"), [(0, 0, False), (3, 5, True)])
def test_upstreams_template_holds_our_counts(backchannels, interruptions, starts):
    agent = FActor(
        CHECKOUT, voice="tom", backchannels=backchannels, interruptions=interruptions, starts=starts
    )
    prompt = agent.prompt_for("You sell {fish}.")
    assert re.findall(r": (\d+|True|False)\n", prompt) == [str(backchannels), str(interruptions), str(starts)]
    assert re.findall(r"\((\w+)\)", prompt) == ["Tom", "Alex"]
    assert "\n- You sell {fish}.\n" in prompt
    assert prompt.endswith("<|SOS|>")
