"""The real libraries with random weights: these check loading and calling, not the quality of any score."""

import numpy as np
import pytest
import yaml

from duplex_sim.benchmarks.vocalbench.rules import EMOTIONS
from duplex_sim.benchmarks.vocalbench.voice_models import EmotionModel, MosModel

pytestmark = pytest.mark.peer

NOISE = np.random.default_rng(0).normal(0, 0.1, 12_000).astype(np.float32)


def test_utmos_loads_from_a_folder_and_refuses_other_weights(tmp_path):
    library = pytest.importorskip("utmos_pytorch")
    import torch

    torch.save({"weight": torch.ones(1)}, tmp_path / "utmos_state_dict.pt")
    with pytest.raises(ValueError, match="holds 0 of UTMOS's"):
        MosModel(str(tmp_path))

    weights = library.utmos_torch.UTMOSModel().state_dict()
    *_, last_weight, last_bias = weights.values()
    last_weight.zero_()
    last_bias.fill_(0.5)  # UTMOS maps -1..1 to 1..5
    torch.save(weights, tmp_path / "utmos_state_dict.pt")
    assert MosModel(str(tmp_path))(NOISE) == pytest.approx(4)


def test_emotions_are_read_by_label_and_not_by_position(tmp_path):
    pytest.importorskip("funasr")
    import torch
    from funasr.models.emotion2vec.model import Emotion2vec

    zero = "prenet_depth prenet_layerdrop prenet_dropout start_drop_path_rate end_drop_path_rate"
    zero += (
        " encoder_dropout attention_dropout activation_dropout post_mlp_drop dropout_input num_extra_tokens"
    )
    shared = dict.fromkeys(zero.split(), 0)
    unused = "use_alibi_encoder conv_pos_pre_ln decoder learned_alibi_scale learned_alibi"
    audio = {
        **shared,
        **dict.fromkeys(unused.split()),
        "feature_encoder_spec": "[(8, 400, 320)]",
        "extractor_mode": "layer_norm",
        "conv_pos_depth": 1,
        "conv_pos_width": 3,
        "conv_pos_groups": 1,
        "local_grad_mult": 1.0,
    }
    sizes = {"embed_dim": 8, "num_heads": 1, "depth": 1, "mlp_ratio": 1, "norm_eps": 1e-5}
    network = {**shared, **sizes, "norm_affine": True, "normalize": True, "modalities": {"audio": audio}}
    config = {
        "model": "Emotion2vec",
        "model_conf": network,
        "tokenizer": "CharTokenizer",
        "tokenizer_conf": {"unk_symbol": "<unk>", "split_with_space": True},
    }
    labels = [
        "生气/angry",
        "厌恶/disgusted",
        "unuse_0",
        "开心/happy",
        "中立/neutral",
        "难过/sad",
        "吃惊/surprised",
        "<unk>",
    ]
    weights = Emotion2vec(model_conf=network, vocab_size=len(labels)).state_dict()
    weights["proj.weight"].zero_()
    weights["proj.bias"].copy_(torch.tensor([0.1, 0.7, 1, 0.5, 0.05, 0.2, 0.05, 0.1]).log())
    torch.save(weights, tmp_path / "model.pt")
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    (tmp_path / "tokens.txt").write_text("\n".join(labels), encoding="utf-8")

    expected = dict(zip(EMOTIONS, [0.1, 0.5, 0.05, 0.2, 0.05], strict=True))
    assert EmotionModel(str(tmp_path))(NOISE) == pytest.approx(expected, abs=1e-5)
