"""Compiled models: ``.om`` files, the flow models among them, and ``.om2`` packages."""

FORMAT = "OM"
PACKAGE_FORMAT = "OM2"
