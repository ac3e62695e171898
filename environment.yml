# From the checkout: conda env create -f environment.yml && conda activate ge-toolkit
name: ge-toolkit
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.10
  - pip
  - pip:
      - numba>=0.61,<0.69  # as in pyproject.toml
      - --editable .[dev]
