load("//bazel:defs.bzl", "COPTS")

cc_binary(
    name = "stress",
    srcs = ["stress.cc"],
    copts = COPTS,
    deps = [
        "//benchmarks/native:tflite_api",
        "//neuron_delegate/native/delegate",
        "//neuron_delegate/native/delegate:api",
        "//neuron_delegate/native/runtime",
    ],
)
