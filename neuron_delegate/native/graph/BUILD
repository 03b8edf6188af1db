cc_library(
    name = "graph",
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
)
