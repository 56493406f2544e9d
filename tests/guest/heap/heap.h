// Watches the heap, and makes it fail, by standing in for malloc and its kin.

#ifndef SHAPEJIT_TESTS_GUEST_HEAP_HEAP_H_
#define SHAPEJIT_TESTS_GUEST_HEAP_HEAP_H_

#include <cstdint>

namespace shapejit::guest {

// Requests so far, on all threads, granted or not.
int64_t HeapRequests();

// Refuses `count` requests, from the one that comes after `first` others.
void RefuseHeapRequests(int64_t first, int64_t count);

}  // namespace shapejit::guest

#endif  // SHAPEJIT_TESTS_GUEST_HEAP_HEAP_H_
