"""Our own delegate, on Neuron or on NNAPI."""

from collections.abc import Mapping

from neuron_delegate.backends.base import Backend, Engine, Match
from neuron_delegate.backends.delegate_options import OPTIONS
from neuron_delegate.backends.hardware import Hardware, RuntimeProbe


def _match(runtime: RuntimeProbe) -> Match:
    if runtime.error:
        return Match(False, runtime.error)
    return Match(True, f"{runtime.library} {runtime.version}".strip(), runtime.accelerators)


class Neuron(Backend):
    name = "neuron"
    summary = "MediaTek's APU, through the Neuron adapter"
    options = OPTIONS

    def match(self, hardware: Hardware, options: Mapping[str, str] | None = None) -> Match:
        if library := (options or {}).get("adapter_library"):
            error = hardware.load_error(library)
            return Match(not error, error or library)
        return _match(hardware.probe.neuron)

    def engine(self, hardware: Hardware, options: Mapping[str, str]) -> Engine:
        return Engine("external", hardware.built(hardware.build.delegate), options)

    def half_precision(self, options: Mapping[str, str]) -> bool:
        relaxed = "--relax-fp32" in options.get("compile_options", "")
        return relaxed or options.get("allow_fp16") == "true"

    def caching(self, folder: str) -> Mapping[str, str]:
        return {"cache_dir": folder}

    def ran_as(self, reported: str) -> str:
        return reported


class Nnapi(Neuron):
    name = "nnapi"
    summary = "the accelerators that Android's NNAPI lists"
    options = tuple(each for each in OPTIONS if each.name not in ("runtimes", "adapter_library"))

    def match(self, hardware: Hardware, options: Mapping[str, str] | None = None) -> Match:
        return _match(hardware.probe.nnapi)

    def engine(self, hardware: Hardware, options: Mapping[str, str]) -> Engine:
        return super().engine(hardware, {**options, "runtimes": "nnapi"})
