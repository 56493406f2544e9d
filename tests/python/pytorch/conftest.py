import pytest
import torch


@pytest.fixture(autouse=True)
def fresh_inference():
    torch._dynamo.reset()
    with torch.no_grad():
        yield
