"""The modules of a model, such as ``layers.3.moe``: their tree, their repeats, and the patterns that name them."""
