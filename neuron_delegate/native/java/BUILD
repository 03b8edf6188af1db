load("//bazel:defs.bzl", "COPTS")

cc_binary(
    name = "libneuron_delegate_jni.so",
    srcs = [
        "jni.cc",
        "//neuron_delegate/native/delegate:libneuron_delegate.so",
    ],
    copts = COPTS,
    # An app's libraries are all in one folder, so Bazel's search paths have no place in this one.
    features = ["-runtime_library_search_directories"],
    linkopts = [
        "-Wl,-soname,libneuron_delegate_jni.so",
        "-Wl,--version-script=$(location exports.lds)",
    ],
    linkshared = True,
    # jni.h comes with the NDK.
    target_compatible_with = ["@platforms//os:android"],
    visibility = ["//:__pkg__"],
    deps = [
        "exports.lds",
        "//neuron_delegate/native/delegate:api",
    ],
)
