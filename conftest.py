def pytest_collectstart(collector):
    # Graphviz measures text with the machine's fonts, so a picture is compared by its caption only.
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("image/svg+xml",)
