load("//bazel:defs.bzl", "COPTS")

package(default_visibility = ["//tests:__subpackages__"])

cc_binary(
    name = "libnull_vendor.so",
    srcs = ["null_vendor.cc"],
    copts = COPTS,
    linkshared = True,
)

cc_library(
    name = "tflite_api",
    hdrs = ["tflite_api.h"],
    deps = [
        "//neuron_delegate/native/base",
        "@tflite//:headers",
    ],
)

cc_binary(
    name = "delegate_timer",
    srcs = ["delegate_timer.cc"],
    copts = COPTS,
    deps = [
        ":tflite_api",
        "//neuron_delegate/native/base",
        "//neuron_delegate/native/delegate:api",
    ],
)
