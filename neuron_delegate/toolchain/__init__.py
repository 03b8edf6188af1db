"""Gets Bazel and the pinned packages, and drives the build."""
