"""The explorer, the HTML report and the command line."""
