"""Flags for the project's own C++."""

COPTS = [
    "-Wall",
    "-Wextra",
    "-Werror",
]
