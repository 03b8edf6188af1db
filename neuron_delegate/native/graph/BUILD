cc_library(
    name = "graph",
    hdrs = [
        "capabilities.h",
        "graph.h",
    ],
    visibility = ["//visibility:public"],
)
