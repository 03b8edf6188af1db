load("//bazel:defs.bzl", "COPTS")

cc_library(
    name = "base",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = COPTS,
    linkopts = ["-ldl"],
    visibility = ["//visibility:public"],
)
