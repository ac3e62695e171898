"""The files that msprof and torch_npu write."""
