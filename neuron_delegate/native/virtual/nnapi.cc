// Android's Neural Networks API.

#include "neuron_delegate/native/virtual/shared_api.h"

namespace neuron_delegate::phone {

SHARED_API(ANeuralNetworks)

FORWARD(int64_t, ANeuralNetworks_getRuntimeFeatureLevel, (), )
FORWARD(int, ANeuralNetworksDevice_getVersion, (void* d, void* out), d, out)
FORWARD(int, ANeuralNetworksDevice_getType, (void* d, void* out), d, out)
FORWARD(int, ANeuralNetworksDevice_getFeatureLevel, (void* d, void* out), d, out)
FORWARD(int, ANeuralNetworksDevice_getExtensionSupport, (void* d, const char* name, void* out), d,
        name, out)
FORWARD(int, ANeuralNetworksModel_setOperandValueFromMemory,
        (void* m, int32_t index, void* memory, size_t offset, size_t length), m, index, memory,
        offset, length)
FORWARD(int, ANeuralNetworksCompilation_setTimeout, (void* c, uint64_t ns), c, ns)
FORWARD(int, ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput,
        (void* c, uint32_t at, void* out), c, at, out)
FORWARD(int, ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput,
        (void* c, uint32_t at, void* out), c, at, out)
FORWARD(int, ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput,
        (void* c, uint32_t at, void* out), c, at, out)
FORWARD(int, ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput,
        (void* c, uint32_t at, void* out), c, at, out)
FORWARD(int, ANeuralNetworksExecution_setTimeout, (void* e, uint64_t ns), e, ns)
FORWARD(int, ANeuralNetworksExecution_setReusable, (void* e, bool on), e, on)
FORWARD(int, ANeuralNetworksExecution_enableInputAndOutputPadding, (void* e, bool on), e, on)
FORWARD(int, ANeuralNetworksExecution_setMeasureTiming, (void* e, bool on), e, on)
FORWARD(int, ANeuralNetworksExecution_getDuration, (void* e, int32_t code, void* out), e, code, out)
FORWARD(int, ANeuralNetworksExecution_startCompute, (void* e, void* out), e, out)
FORWARD(int, ANeuralNetworksExecution_burstCompute, (void* e, void* burst), e, burst)
FORWARD(int, ANeuralNetworksEvent_wait, (void* event), event)
FORWARD(void, ANeuralNetworksEvent_free, (void* event), event)
FORWARD(int, ANeuralNetworksBurst_create, (void* c, void* out), c, out)
FORWARD(void, ANeuralNetworksBurst_free, (void* burst), burst)

}  // namespace neuron_delegate::phone
