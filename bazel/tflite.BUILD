cc_library(
    name = "headers",
    hdrs = glob(["headers/**/*.h"]),
    includes = ["headers"],
    visibility = ["//visibility:public"],
)
