"""Data-flow graphs as plain data: process points, building and compiling."""
