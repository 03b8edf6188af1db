load("//bazel:defs.bzl", "COPTS")

cc_binary(
    name = "neuron_runner",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    copts = COPTS,
    linkopts = ["-pthread"],
    visibility = ["//visibility:public"],
    deps = [
        "//neuron_delegate/native/base",
        "@tflite//:headers",
    ],
)
