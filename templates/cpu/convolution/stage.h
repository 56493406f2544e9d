// Copies pixels into a patch, as a tile takes them. job.h has the contract.

#ifndef SHAPEJIT_TEMPLATES_CPU_CONVOLUTION_STAGE_H_
#define SHAPEJIT_TEMPLATES_CPU_CONVOLUTION_STAGE_H_

#include "templates/cpu/convolution/method.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

template <typename C>
SJ_OUTLINE void StagePixels(const StageJob& given, Task /*task*/) {
  using Method = convolution::Method<C>;
  using Input = typename C::Input;
  using Factor = typename Method::Factor;
  const StageJob job = given;  // Which no store can change.
  const int32_t zero = Method::InputZero(job.zeros);
  const Factor padding = Method::Padding(zero);
  const int64_t pixel = job.groups * job.pitch;
  const WindowAxis line = {.size = job.row != nullptr ? job.size : 0,
                           .taps = job.count,
                           .dilation = job.step,
                           .before = -job.first};
  const Taps inside = line.TapsInside(0);

  Factor* to = static_cast<Factor*>(job.patch) + job.offset;
  const bool is_padded = job.pitch != job.channels;
  Fill(to, padding, (is_padded ? inside.end : inside.begin) * pixel);
  Fill(to + inside.end * pixel, padding, (job.count - inside.end) * pixel);
  if (inside.size() == 0) return;
  to += inside.begin * pixel;

  const auto* from = static_cast<const Input*>(job.row) +
                     line.Source(0, inside.begin) * job.groups * job.channels;
  const auto convert = [zero](const Input* __restrict source, int64_t count,
                              Factor* __restrict target) {
#pragma clang loop interleave_count(2)
    for (int64_t i = 0; i < count; ++i)
      target[i] = Method::ToFactor(source[i], zero);
  };
  const bool adjoins = !is_padded && job.step == 1;
  const int64_t pieces = is_padded ? job.groups : 1;
  const int64_t length = adjoins     ? inside.size() * pixel
                         : is_padded ? job.channels
                                     : pixel;
  for (int64_t i = 0; i < (adjoins ? 1 : inside.size()); ++i) {
    for (int64_t piece = 0; piece < pieces; ++piece) {
      convert(from + (i * job.step * job.groups + piece) * job.channels, length,
              to + i * pixel + piece * job.pitch);
    }
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_CONVOLUTION_STAGE_H_
