// The rows of chunk_cat and upsample_nearest.

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>
#include <type_traits>
#include <utility>

#include "bench/workload.h"

namespace bench {
namespace {

using Sizes = std::vector<int64_t>;

// These operators only move elements, so any values do that tell them apart. As
// bf16 or f32 they are finite.
template <typename T>
Input Numbered(const Sizes& shape, shapejit::DType dtype, uint32_t seed = 0) {
  std::vector<T> elements(
      std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies()));
  for (T& element : elements) element = static_cast<T>(seed++ % 32749);
  return {std::move(elements), shape, dtype};
}

template <typename Output>
Output FromBFloat16(uint16_t bits) {
  if constexpr (std::is_same_v<Output, float>) {
    return std::bit_cast<float>(uint32_t{bits} << 16);
  } else {
    return bits;
  }
}

// From bf16, along dim 0. Output is float, or uint16_t for bf16.
template <typename Output>
Workload ChunkCat(const std::vector<Sizes>& shapes, int64_t chunks) {
  const auto loop = [=](const Inputs& inputs, void* output) {
    auto* out = static_cast<Output*>(output);
    for (int64_t chunk = 0; chunk < chunks; ++chunk) {
      for (const Input& input : inputs) {
        const auto count = static_cast<int64_t>(input.bytes / sizeof(uint16_t));
        const int64_t rows = input.shape[0];
        const int64_t size = (rows + chunks - 1) / chunks * (count / rows);
        const int64_t begin = std::min(chunk * size, count);
        const int64_t end = std::min(begin + size, count);
        const auto* in = input.As<uint16_t>();
        out = std::transform(in + begin, in + end, out, FromBFloat16<Output>);
        out = std::fill_n(out, size - (end - begin), 0);
      }
    }
  };
  Workload workload = {
      .op = "chunk_cat",
      .attributes = {{"dim", 0},
                     {"num_chunks", chunks},
                     {"dtype", std::is_same_v<Output, float> ? "f32" : "bf16"}},
      .loop = loop,
      .inputs_are_a_list = true};
  for (const Sizes& shape : shapes) {
    workload.inputs.push_back(
        Numbered<uint16_t>(shape, shapejit::kBF16, workload.inputs.size()));
  }
  return workload;
}

Workload ChunkCatOfALayer() {
  return ChunkCat<float>({{2048, 2048},
                          {2048, 2048},
                          {512, 2048},
                          {512, 2048},
                          {5632, 2048},
                          {5632, 2048},
                          {5632, 2048},
                          {2048},
                          {2048}},
                         8);
}

Workload ChunkCatOfRaggedRows() {
  std::vector<Sizes> shapes(32);
  for (int64_t i = 0; i < 32; ++i) shapes[i] = {129 + 3 * i, 256};
  return ChunkCat<uint16_t>(shapes, 4);
}

Workload DoubledPlanes(int64_t channels, int64_t height, int64_t width) {
  const auto loop = [=](const Inputs& inputs, void* output) {
    auto* out = static_cast<float*>(output);
    for (int64_t y = 0; y < 2 * channels * height; ++y) {
      const float* row = inputs[0].As<float>() + y / 2 * width;
      for (int64_t x = 0; x < width; ++x) out = std::fill_n(out, 2, row[x]);
    }
  };
  return {"upsample_nearest",
          {Numbered<float>({1, channels, height, width}, shapejit::kF32)},
          {{"scale_factor", 2}},
          loop};
}

Workload DoubledPixels(int64_t channels, int64_t height, int64_t width) {
  const auto loop = [=](const Inputs& inputs, void* output) {
    auto* out = static_cast<uint16_t*>(output);
    for (int64_t y = 0; y < 2 * height; ++y) {
      for (int64_t x = 0; x < 2 * width; ++x) {
        const int64_t pixel = y / 2 * width + x / 2;
        out = std::copy_n(inputs[0].As<uint16_t>() + pixel * channels, channels,
                          out);
      }
    }
  };
  Input input =
      Numbered<uint16_t>({1, channels, height, width}, shapejit::kBF16);
  input.strides = {height * width * channels, 1, width * channels, channels};
  return {"upsample_nearest", {input}, {{"scale_factor", 2}}, loop};
}

Workload Stretched(const Sizes& shape, int64_t size) {
  const auto loop = [=](const Inputs& inputs, void* output) {
    const int64_t width = shape[2];
    const float ratio = static_cast<float>(width) / static_cast<float>(size);
    auto* out = static_cast<float*>(output);
    for (int64_t y = 0; y < shape[0] * shape[1]; ++y) {
      const float* row = inputs[0].As<float>() + y * width;
      for (int64_t x = 0; x < size; ++x) {
        const auto source = static_cast<int64_t>(static_cast<float>(x) * ratio);
        *out++ = row[std::min(source, width - 1)];
      }
    }
  };
  return {"upsample_nearest",
          {Numbered<float>(shape, shapejit::kF32)},
          {{"size", size}},
          loop};
}

std::vector<Row> Define() {
  return {
      {"chunk_cat/layer_bf16_to_f32", ChunkCatOfALayer},
      {"chunk_cat/32_ragged_bf16", ChunkCatOfRaggedRows},
      {"upsample_nearest/f32_256x40x40_times_2",
       [] { return DoubledPlanes(256, 40, 40); }},
      {"upsample_nearest/bf16_192x240x416_channels_last_times_2",
       [] { return DoubledPixels(192, 240, 416); }},
      {"upsample_nearest/f32_8x64x4000_to_6100",
       [] { return Stretched({8, 64, 4000}, 6100); }},
  };
}

const RowRegistration kRegistration(Define);

}  // namespace
}  // namespace bench
