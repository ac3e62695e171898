"""Immutable graph data, and the orders and reachability that every later layer needs."""
