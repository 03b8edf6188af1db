workspace(name = "neuron_delegate")

load("//bazel:repositories.bzl", "neuron_repositories")

neuron_repositories()
