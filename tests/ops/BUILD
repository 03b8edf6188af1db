load("//bazel:defs.bzl", "COPTS")

cc_binary(
    name = "describe",
    srcs = ["describe.cc"],
    copts = COPTS,
    deps = [
        "//neuron_delegate/native/base",
        "//neuron_delegate/native/graph",
        "//neuron_delegate/native/ops",
    ],
)
