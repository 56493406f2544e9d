shapejit_add_test(guest_heap shapejit)
target_sources(guest_heap_test PRIVATE heap.cc)
