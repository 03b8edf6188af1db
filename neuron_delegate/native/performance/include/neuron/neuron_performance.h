// Performance locks on MediaTek phones: libneuron_performance.a. Valid C99 and C++11.
//
// A lock asks PowerHAL for the clocks of a profile in tuning/performance_locks.yaml. It always has
// an end, so a process that dies leaves nothing behind. Without the vendor's library the functions
// do nothing. Link with the C++ runtime, -ldl and -pthread.
#ifndef NEURON_NEURON_PERFORMANCE_H_
#define NEURON_NEURON_PERFORMANCE_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct NeuronPerformanceLock NeuronPerformanceLock;

// `profiles` is one name or several, separated by commas; where they disagree the last wins. A
// `duration_ms` of 0 means the longest of theirs. Returns null if there is no name or an unknown
// one. Nothing is held until the first Begin.
NeuronPerformanceLock* NeuronPerformanceLockCreate(const char* profiles, uint32_t duration_ms);

// Put these around work. The lock is held for as long as the work takes, and then runs out within
// its duration, so work that follows soon costs no call to PowerHAL. Several threads may share a
// lock. Neither function allocates.
void NeuronPerformanceLockBegin(NeuronPerformanceLock* lock);
void NeuronPerformanceLockEnd(NeuronPerformanceLock* lock);

// Releases the lock at once.
void NeuronPerformanceLockDelete(NeuronPerformanceLock* lock);

// The name of a profile, or null past the last.
const char* NeuronPerformanceProfileName(size_t index);

// The vendor's library that is in use, and why there is none. One of the two is empty.
const char* NeuronPerformanceLibrary(void);
const char* NeuronPerformanceError(void);

#ifdef __cplusplus
}  // extern "C"
#endif

#endif  // NEURON_NEURON_PERFORMANCE_H_
