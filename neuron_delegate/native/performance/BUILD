load("//bazel:defs.bzl", "COPTS")

package(default_visibility = ["//visibility:public"])

genrule(
    name = "profiles",
    srcs = [
        "profiles.awk",
        "//tuning:performance_locks.yaml",
    ],
    outs = ["profiles.inc"],
    cmd = "LC_ALL=C awk -f $(SRCS) > $@",
    visibility = ["//visibility:private"],
)

filegroup(
    name = "public_headers",
    srcs = ["include/neuron/neuron_performance.h"],
)

cc_library(
    name = "neuron_performance",
    srcs = [
        "performance.cc",
        "profiles.inc",
    ],
    hdrs = [":public_headers"],
    copts = COPTS,
    includes = ["include"],
    linkopts = ["-pthread"],
    deps = ["//neuron_delegate/native/base"],
)
