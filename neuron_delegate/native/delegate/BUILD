package(default_visibility = ["//visibility:public"])

filegroup(
    name = "public_headers",
    srcs = ["include/neuron/neuron_delegate.h"],
)

cc_library(
    name = "api",
    hdrs = ["include/neuron/neuron_delegate.h"],
    includes = ["include"],
    deps = ["@tflite//:headers"],
)
