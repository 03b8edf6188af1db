load(":defs.bzl", "ANDROID_FLAGS")
load(":toolchain.bzl", "arm64_target")

arm64_target(
    name = "android-arm64",
    compiler = "clang",
    driver = "clang++",
    flags = ANDROID_FLAGS,
    link_flags = [
        "-Wl,--icf=safe",
        # Phones with 16 KB pages refuse libraries that are aligned for 4 KB.
        "-Wl,-z,max-page-size=16384",
        "-Wl,-z,common-page-size=16384",
    ],
    os = "android",
    tool_prefix = "llvm-",
)

arm64_target(
    name = "linux-arm64",
    compiler = "gcc",
    driver = "g++",
    link_flags = ["-static-libgcc"],
    os = "linux",
)
