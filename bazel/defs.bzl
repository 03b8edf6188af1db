"""Flags for the project's own C++."""

COPTS = [
    "-Wall",
    "-Wextra",
    "-Werror",
]

ANDROID_FLAGS = ["--target=aarch64-linux-android28"]
