"""What GE does to a graph before it assigns streams: it folds, removes, fuses, inserts, marks and sorts."""
