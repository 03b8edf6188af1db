"""Cross-compiling for 64-bit Arm."""

load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load("@cross_tools//:path.bzl", "CROSS_PREFIX", "HEADER_FOLDERS")

def arm64_target(name, os, compiler, driver, link_flags, flags = [], tool_prefix = ""):
    """Declares the platform NAME, and the C++ toolchain NAME-toolchain for it.

    Args:
      name: the target, as `--target` takes it.
      os: a name in @platforms//os.
      compiler: "clang" or "gcc".
      driver: the program that compiles and links, after NEURON_CROSS_PREFIX.
      link_flags: flags for linking.
      flags: flags for both compiling and linking.
      tool_prefix: what comes between NEURON_CROSS_PREFIX and a name such as "ar".
    """
    constraints = ["@platforms//cpu:aarch64", "@platforms//os:" + os]
    tools = ["ar", "cpp", "gcov", "ld", "llvm-cov", "nm", "objcopy", "objdump", "strip"]
    native.platform(name = name, constraint_values = constraints)
    cc_toolchain_config(
        name = name + "-config",
        abi_libc_version = os,
        abi_version = "aarch64",
        compile_flags = flags + [
            "-fno-omit-frame-pointer",
            "-fstack-protector-strong",
            # As in Bazel's toolchain for the host: gcc raises it falsely inside std::vector.
            "-Wno-free-nonheap-object",
        ],
        compiler = compiler,
        cpu = "aarch64",
        cxx_builtin_include_directories = HEADER_FOLDERS,
        host_system_name = "local",
        # A device cannot be relied on to have this compiler's C++ runtime.
        link_flags = flags + link_flags + [
            "-static-libstdc++",
            "-Wl,--build-id=sha1",
            "-Wl,--no-undefined",
            "-Wl,-z,relro,-z,now",
        ],
        opt_compile_flags = [
            "-O2",
            "-DNDEBUG",
            "-D_FORTIFY_SOURCE=2",
            "-ffunction-sections",
            "-fdata-sections",
        ],
        opt_link_flags = ["-Wl,--gc-sections"],
        target_libc = os,
        target_system_name = name,
        tool_paths = {tool: CROSS_PREFIX + tool_prefix + tool for tool in tools} |
                     {"gcc": CROSS_PREFIX + driver},
        toolchain_identifier = name,
    )
    no_files = name + "-files"
    native.filegroup(name = no_files)
    native.cc_toolchain(
        name = name + "-cc",
        all_files = no_files,
        compiler_files = no_files,
        dwp_files = no_files,
        linker_files = no_files,
        objcopy_files = no_files,
        strip_files = no_files,
        toolchain_config = name + "-config",
    )
    native.toolchain(
        name = name + "-toolchain",
        target_compatible_with = constraints,
        toolchain = name + "-cc",
        toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
    )
