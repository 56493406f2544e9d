// The C++20 API: owning handles and exceptions over shapejit.h, whose comments
// hold the contracts. Copies of a handle refer to the same object.
//
// Include this header alone. How it is divided under cpp/ may change.

#ifndef SHAPEJIT_SHAPEJIT_HPP_
#define SHAPEJIT_SHAPEJIT_HPP_

// IWYU pragma: begin_exports
#include "shapejit/cpp/arguments.hpp"
#include "shapejit/cpp/device.hpp"
#include "shapejit/cpp/error.hpp"
#include "shapejit/cpp/profile.hpp"
#include "shapejit/cpp/program.hpp"
#include "shapejit/cpp/size.hpp"
#include "shapejit/cpp/tensor.hpp"
#include "shapejit/shapejit.h"
// IWYU pragma: end_exports

#endif  // SHAPEJIT_SHAPEJIT_HPP_
