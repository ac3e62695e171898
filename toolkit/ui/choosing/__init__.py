"""What `tk.explore` opens: the right screen for its subject, or a choice of samples and files."""
