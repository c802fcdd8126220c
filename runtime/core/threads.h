#pragma once

#include <cstdint>

struct pthreadpool;

namespace bpte {

// Sets how many threads an execution uses, the caller's included; the process starts with 1. Not while a Method is
// loaded: its plans hold the pool. The other threads spin for some milliseconds after each job, then sleep.
void set_thread_count(int count);
int thread_count();

// The process's one pool, which XNNPACK shares. Null for one thread.
pthreadpool* thread_pool();

void parallel_for_erased(int64_t count, int64_t cost, const void* body, void (*call)(const void*, int64_t, int64_t));

// Calls body(begin, end) over ranges that cover [0, count). `cost` is roughly the simple operations per item: a job
// too small to gain, or one inside another, stays on the calling thread. An exception from `body` reaches the caller.
template <class Body>
void parallel_for(int64_t count, int64_t cost, const Body& body) {
  parallel_for_erased(count, cost, &body, [](const void* erased, int64_t begin, int64_t end) {
    (*static_cast<const Body*>(erased))(begin, end);
  });
}

// Calls body(i) for each i in [0, count), likewise.
template <class Body>
void parallel_each(int64_t count, int64_t cost, const Body& body) {
  parallel_for(count, cost, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) body(i);
  });
}

}  // namespace bpte
