"""The differentiable part of examples/slice.pipe, in the two ways that PyTorch offers."""

import torch


def _apply(matrix: torch.Tensor, photo: torch.Tensor) -> torch.Tensor:
    rows = matrix.reshape(3, 4, *photo.shape[1:])
    return (rows[:, :3] * (photo / 255)).sum(1) + rows[:, 3]


def gathered(grid: torch.Tensor, photo: torch.Tensor) -> torch.Tensor:
    _, height, width = photo.shape
    x = torch.arange(width, device=photo.device)
    y = torch.arange(height, device=photo.device)[:, None]
    z = photo[0].long()

    def along_x(k: int, j: int) -> torch.Tensor:
        left, right = (grid[:, z // 32 + k, y // 32 + j, x // 32 + i] for i in (0, 1))
        return torch.lerp(left, right, x % 32 / 32)

    near, far = (torch.lerp(along_x(k, 0), along_x(k, 1), y % 32 / 32) for k in (0, 1))
    return _apply(torch.lerp(near, far, z % 32 / 32), photo)


def sampled(grid: torch.Tensor, photo: torch.Tensor) -> torch.Tensor:
    _, height, width = photo.shape
    x = torch.arange(width, device=photo.device).expand(height, width)
    y = torch.arange(height, device=photo.device)[:, None].expand(height, width)
    spans = zip((x, y, photo[0]), reversed(grid.shape[1:]), strict=True)
    points = torch.stack([at / (16 * (cells - 1)) - 1 for at, cells in spans], -1)
    matrix = torch.nn.functional.grid_sample(
        grid[None], points[None, None], padding_mode="border", align_corners=True
    )
    return _apply(matrix, photo)
