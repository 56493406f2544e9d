"""Weights are live unless they are frozen."""

import copy
import functools
import gc
import weakref

import pytest
import torch
from compiling import assert_same, compiled, floats

from shapejit.torch import _backend

X = floats(2, 3, 6, 6)


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = torch.nn.Conv2d(3, 20, 3)
        self.norm = torch.nn.BatchNorm2d(20)
        self.head = torch.nn.Linear(20, 24)
        self.register_buffer("calls", torch.zeros(()))
        self.eval()

    def forward(self, x):
        self.calls += 1
        return self.head(self.norm(self.stem(x)).relu().mean((2, 3))) * self.calls


def assert_follows(function, model):
    reference = copy.deepcopy(model)
    assert_same(function(X), reference(X))
    assert model.calls == reference.calls


def test_the_next_call_uses_new_values():
    model = Network()
    function = compiled(model)
    assert_follows(function, model)
    model.load_state_dict(Network().state_dict())
    assert_follows(function, model)
    model.head.weight.data.mul_(2)
    model.norm.running_mean.data = floats(20)
    assert_follows(function, model)


@pytest.mark.parametrize("by_inductors_switch", [False, True])
def test_frozen_weights_are_read_once_and_buffers_that_change_are_not(
    by_inductors_switch,
):
    model = Network()
    first = copy.deepcopy(model)
    with torch._inductor.config.patch(freezing=by_inductors_switch):
        function = (
            compiled(model) if by_inductors_switch else compiled(model, freezing=True)
        )
        assert_same(function(X), first(X))
        model.head.weight.data.zero_()
        model.norm.running_mean.data.fill_(9)
        assert_same(function(X), first(X))
    assert model.calls == 2


def test_each_module_of_a_kind_freezes_its_own_weights_while_it_lives():
    function = compiled(lambda model, x: model(x), freezing=True)
    for _ in range(3):
        model = Network()
        assert_follows(functools.partial(function, model), model)
    weight = weakref.ref(model.head.weight)
    del model
    gc.collect()
    assert weight() is None


def test_a_tensor_that_is_only_passed_is_never_frozen():
    function, x = compiled(lambda x: x * 2, freezing=True), floats(4)
    function(x)
    assert_same(function(x.add_(1)), x * 2)


def test_a_buffer_that_is_assigned_anew_thaws(monkeypatch):
    class Recurrent(torch.nn.Linear):
        def forward(self, x):
            self.state = super().forward(x) + self.state
            return self.state

    lowered, lowering = [], _backend.Lowering
    monkeypatch.setattr(
        _backend, "Lowering", lambda *args: lowered.append(1) or lowering(*args)
    )
    model = Recurrent(4, 4)
    model.register_buffer("state", torch.zeros(4))
    reference, function = copy.deepcopy(model), compiled(model, freezing=True)
    outputs = [function(floats(4)) for _ in range(5)]
    assert_same(outputs, [reference(floats(4)) for _ in range(5)])
    assert len(lowered) == 2
