load("//bazel:defs.bzl", "COPTS")

# The whole delegate: it serves both the Java class and an app's own C++.
cc_binary(
    name = "libneuron_delegate_jni.so",
    srcs = ["jni.cc"],
    copts = COPTS,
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
        "//neuron_delegate/native/delegate",
    ],
)
