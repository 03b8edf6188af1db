// MediaTek's performance-lock library.

#include "neuron_delegate/native/virtual/link.h"

namespace neuron_delegate::phone {

FORWARD(int32_t, acquirePerfParamsLockInternal,
        (int32_t handle, uint32_t ms, int32_t* list, uint32_t n), handle, ms, Array(list, n))
FORWARD(int32_t, acquirePerformanceLockInternal, (int32_t handle, int32_t mode, uint32_t ms),
        handle, mode, ms)
FORWARD(bool, releasePerformanceLockInternal, (int32_t handle), handle)

}  // namespace neuron_delegate::phone
