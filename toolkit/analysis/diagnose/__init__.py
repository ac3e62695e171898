"""What is wrong with a plan: a file for each kind of problem, and the trial of their remedies."""
