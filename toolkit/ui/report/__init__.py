"""One HTML file about a plan or a comparison."""
