// Products of 16 by 16 squares, for targets with Target::HasTensorCoresFor.
//
// A warp holds a square in a fragment, whose layout nobody knows. All its lanes
// must make each call together, with the same arguments. A square in shared
// memory starts at a multiple of 32 bytes, and its lines are `pitch` elements
// apart, a multiple of 16 bytes. T is Half or BFloat16.
//
//   Fragment<T, kFactor>
//     void Load(const T* square, int pitch)
//   SumFragment          f32, by rows. It starts as zeros.
//     void Load(const float* square, int pitch), Store(float* square, int
//     pitch) void AddProduct(left, right) void Scale(const SumFragment&
//     factors)    Element by element.

#ifndef SHAPEJIT_TEMPLATES_GPU_TENSOR_CORES_H_
#define SHAPEJIT_TEMPLATES_GPU_TENSOR_CORES_H_

#include "templates/gpu/thread.h"

#ifdef SJ_SIM
#include "templates/gpu/platform/sim_fragments.h"
#else
#include "templates/gpu/platform/cuda_fragments.h"
#endif

#endif  // SHAPEJIT_TEMPLATES_GPU_TENSOR_CORES_H_
