load("//bazel:defs.bzl", "COPTS")

# The virtual phone copies these into a folder of its own, under the names its profile gives.
LIBRARIES = {
    "libandroid.so": "android.cc",
    "libapuwareutils_v2.mtk.so": "locks.cc",
    "liblog.so": "log.cc",
    "libneuralnetworks.so": "nnapi.cc",
    "libneuronusdk_adapter.mtk.so": "neuron.cc",
}

cc_library(
    name = "link",
    srcs = ["link.cc"],
    hdrs = [
        "link.h",
        "shared_api.h",
    ],
    copts = COPTS + ["-fvisibility=hidden"],
)

[
    cc_binary(
        name = name,
        srcs = [source],
        copts = COPTS + ["-fvisibility=hidden"],
        linkopts = [
            "-ldl",
            "-Wl,--exclude-libs,ALL",
            # What a process has made at the service lasts as long as its connection does.
            "-Wl,-z,nodelete",
        ],
        linkshared = True,
        deps = [":link"],
    )
    for name, source in LIBRARIES.items()
]

filegroup(
    name = "libraries",
    srcs = LIBRARIES.keys(),
    visibility = ["//visibility:public"],
)

cc_binary(
    name = "exercise",
    testonly = True,
    srcs = ["exercise.cc"],
    copts = COPTS,
    linkopts = [
        "-ldl",
        "-pthread",
    ],
    deps = [":link"],
)
