load("//bazel:defs.bzl", "COPTS")

cc_library(
    name = "ops",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = COPTS,
    visibility = ["//visibility:public"],
    deps = [
        "//neuron_delegate/native/base",
        "//neuron_delegate/native/graph",
        "@tflite//:headers",
    ],
)
