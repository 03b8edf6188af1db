load("//bazel:defs.bzl", "COPTS")

cc_library(
    name = "runtime",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = COPTS,
    visibility = [
        "//neuron_delegate/native/delegate:__pkg__",
        "//tests/delegate/native:__pkg__",
    ],
    deps = [
        "//neuron_delegate/native/base",
        "//neuron_delegate/native/graph",
    ],
)
