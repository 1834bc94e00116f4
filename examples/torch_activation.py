"""A fused bias and SiLU, with its backward kernel, as a PyTorch op in a small model that learns a wave."""

import math
import sys

import torch

import rutile as rt
from rutile import Array, MutArray, atomic, f32, thread


def sigmoid(z: float) -> float:
    return 1 / (1 + math.exp(-z))


@rt.kernel
def bias_silu(x: Array[f32], bias: Array[f32], out: MutArray[f32]) -> None:
    row, col = thread.index_2d()
    if row < x.shape[0] and col < x.shape[1]:
        z = x[row, col] + bias[col]
        out[row, col] = z * sigmoid(z)


@rt.kernel
def bias_silu_backward(
    grad_out: Array[f32], x: Array[f32], bias: Array[f32], grad_x: MutArray[f32], grad_bias: MutArray[f32]
) -> None:
    row, col = thread.index_2d()
    if row < x.shape[0] and col < x.shape[1]:
        z = x[row, col] + bias[col]
        grad = grad_out[row, col] * sigmoid(z) * (1 + z * (1 - sigmoid(z)))
        grad_x[row, col] = grad
        atomic.add(grad_bias, col, grad)


fused = rt.torch.custom_op(bias_silu, outputs={"out": lambda x: torch.empty_like(x)}, backward=bias_silu_backward)


class Layer(torch.nn.Linear):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return fused(x @ self.weight.T, self.bias)


def main(steps: int = 200) -> None:
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = torch.nn.Sequential(Layer(1, 32), Layer(32, 32), torch.nn.Linear(32, 1)).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    if device == "cuda":
        model.compile(fullgraph=True)

    x = torch.linspace(-3, 3, 128, device=device)[:, None]
    for _ in range(steps):
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(model(x), torch.sin(2 * x))
        loss.backward()
        optimizer.step()

    if not loss.item() < 0.01:
        sys.exit(f"FAILED: the loss is still {loss.item():.3f}")
    print(f"PASSED: the loss is {loss.item():.5f} after {steps} steps on {device}")


if __name__ == "__main__":
    main()
