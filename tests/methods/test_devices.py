"""Training off the CPU. torch's `meta` device holds no values, so a step that reads one back fails on it."""

from unittest.mock import Mock, patch

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from support import QUICK, planted_bags, puad, refusal, says, write

import pumacli
from pumacli.core.bags import Bags
from pumacli.methods.puma import training as puma
from pumacli.methods.registry import METHODS
from pumacli.methods.shared import devices, nets
from pumacli.methods.shared.sample import Sample
from pumacli.methods.task import Task
from pumacli.methods.vae.model import VaePu
from pumacli.methods.vae.settings import VaeSettings


@pytest.mark.parametrize("settings", [puma.PumaSettings(steps=2, trim=0.1), puma.PumaSettings(epochs=1, negatives=1.0)])
def test_puma_stays_on_its_device(settings):
    rng, numbers = np.random.default_rng(0), np.arange(20)
    bags = Bags(rng.random((60, 3), dtype=np.float32), np.arange(0, 61, 3))
    task = Task(bags, numbers < 4, np.where(numbers < 4, numbers, -1), numbers % 4, rng, device="meta")
    assert puma.train(task, settings, puma.training_bags(task, settings.members)).beta.is_meta


def test_vae_pu_stays_on_its_device():
    labelled, unlabeled = torch.zeros(5, 3, device="meta"), torch.zeros(50, 3, device="meta")
    networks = VaePu(Sample(labelled, unlabeled, 0.1, 0.3), VaeSettings(batch=16), np.random.default_rng(0))
    networks.pretrain_step()
    networks.generator_step()
    networks.classifier_step()
    networks.classifier.learn(np.arange(50), 0.9, 1, 16, 0.1)
    assert networks.generate(7, labelled).is_meta and all(
        parameter.is_meta for parameter in networks.generator.parameters()
    )


@pytest.mark.parametrize(("device", "waits"), [("cuda", False), ("mps", True)])
def test_only_cuda_copies_without_waiting(device, waits):
    """MPS would read the source after it is freed."""
    with patch.object(torch.Tensor, "to") as to:
        nets.tensor(np.ones(3), device)
    assert [call.kwargs["non_blocking"] for call in to.call_args_list] == [not waits]


@pytest.mark.parametrize(("device", "fused"), [("cpu", True), ("cuda", True), ("mps", False), ("xpu", False)])
def test_adam_is_fused_only_where_the_oldest_torch_has_the_kernel(device, fused):
    network = Mock(parameters=lambda: [Mock(device=torch.device(device), is_meta=False)])
    with patch.multiple(torch, zeros=Mock(), zeros_like=Mock()):
        assert nets.Optimiser(network, rate=0.1).fused is fused


def test_a_step_is_that_of_torchs_own_adam():
    ours, theirs = (nets.perceptron([3, 4, 1], np.random.default_rng(0)) for _ in range(2))
    optimiser, reference = (
        nets.Optimiser(ours, 0.1, decay=0.01),
        torch.optim.Adam(theirs.parameters(), 0.1, weight_decay=0.01),
    )
    for _ in range(3):
        optimiser.minimise(ours(torch.eye(3)).square().sum())
        reference.zero_grad()
        theirs(torch.eye(3)).square().sum().backward()
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize(("device", "backend"), [("cuda", torch.cuda), ("mps", torch.backends.mps)])
def test_a_gpu_that_is_asked_for_needs_no_device_file(device, backend):
    with (
        patch.multiple(devices, _may_have_gpu=lambda: False, _trouble_with=lambda device: None),
        patch.object(backend, "is_available", return_value=True) as ask_torch,
    ):
        assert devices.choose_device("auto", gpu_is_faster=True) == "cpu" and not ask_torch.called
        assert devices.choose_device(device, gpu_is_faster=False) == device


def test_a_missing_gpu_is_an_error():
    with patch("pumacli.methods.shared.devices.available_gpus", list):
        assert "--device cpu" in refusal("train", write("t.csv", planted_bags()), "-o", "m.puad", "--device", "cuda")


def test_auto_falls_back_when_the_gpu_is_full():
    real = puma.fit

    def fit(task, settings):
        if task.device != "cpu":
            raise torch.OutOfMemoryError("CUDA out of memory")
        return real(task, settings)

    flags = write("t.csv", planted_bags()), "--method", "puma", "--set", "steps=20"
    puad("train", *flags, "-o", "cpu.puad")
    with patch("pumacli.training.core.choose_device", return_value="cuda"), patch.object(puma, "fit", fit):
        assert says(puad("train", *flags, "-o", "auto.puad").err, "warning", "cuda", "CPU")
    assert puad("score", "auto.puad", "t.csv").out == puad("score", "cpu.puad", "t.csv").out


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("method", [name for name, method in METHODS.items() if method.gpu_cells is not None])
def test_training_on_cuda(method):
    model = pumacli.train(planted_bags(), method, device="cuda", **QUICK.get(method, {}))
    scores = pumacli.score(model, planted_bags(seed=1))
    assert roc_auc_score(scores["truth"], scores["instance_prob"]) > 0.85


@pytest.mark.parametrize("trouble", ["CUDA error: no kernel image is available", "CUBLAS_STATUS_ALLOC_FAILED"])
def test_a_gpu_that_cannot_be_used_is_passed_over(trouble):
    train = "train", write("t.csv", planted_bags()), "-o", "m.puad", "--method", "nnpu", "--set", "steps=5"
    real = torch.ones

    def ones(*size, device=None, **options):
        if device == "cuda":
            raise RuntimeError(trouble)
        return real(*size, device=device, **options)

    with (
        patch.multiple(devices, _may_have_gpu=lambda: True, available_gpus=lambda: ["cuda"]),
        patch("torch.ones", ones),
    ):
        assert all(words in puad(*train).err for words in (trouble, "Training on the CPU"))
        assert "--device cpu" in refusal(*train, "--device", "cuda")
