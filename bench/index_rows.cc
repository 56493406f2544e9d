// The operators that take indices.

#include <algorithm>
#include <numeric>
#include <random>
#include <utility>

#include "bench/random.h"
#include "bench/workload.h"

namespace bench {
namespace {

std::vector<int64_t> ZipfIds(int64_t count, int64_t limit) {
  std::vector<double> odds(limit);
  for (int64_t i = 0; i < limit; ++i)
    odds[i] = 1.0 / static_cast<double>(i + 1);
  return Draw(count,
              std::discrete_distribution<int64_t>(odds.begin(), odds.end()));
}

// As without `length`, the loop has to find the number of bins first.
template <typename Bin>
void BincountLoop(const Inputs& in, void* output) {
  const auto* ids = in[0].As<int64_t>();
  const int64_t count = in[0].shape[0];
  auto* bins = static_cast<Bin*>(output);
  std::fill_n(bins, *std::max_element(ids, ids + count) + 1, 0);
  const Bin* weights = in.back().As<Bin>();
  for (int64_t i = 0; i < count; ++i) {
    bins[ids[i]] += std::is_integral_v<Bin> ? 1 : weights[i];
  }
}

Workload Bincount(std::vector<int64_t> ids) {
  const int64_t count = std::ssize(ids);
  return {"bincount", {{std::move(ids), {count}}}, {}, BincountLoop<int64_t>};
}

Workload WeightedBincount(int64_t count, int64_t bins) {
  return {"bincount",
          {{Ids(count, bins), {count}}, {Normals(count, 2), {count}}},
          {},
          BincountLoop<float>,
          1e-2F};
}

Workload OneHot(const std::vector<int64_t>& shape, int64_t classes) {
  const int64_t count =
      std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
  const auto loop = [=](const Inputs& in, void* output) {
    const auto* indices = in[0].As<int64_t>();
    auto* cells = static_cast<int64_t*>(output);
    std::fill_n(cells, count * classes, 0);
    for (int64_t i = 0; i < count; ++i) cells[i * classes + indices[i]] = 1;
  };
  return {"one_hot",
          {{Ids(count, classes), shape}},
          {{"num_classes", classes}},
          loop};
}

// Each row takes `picks` different columns.
Workload PutAlongAxis(int64_t rows, int64_t columns, int64_t picks) {
  std::mt19937_64 generator(rows);
  std::vector<int64_t> order(columns);
  std::iota(order.begin(), order.end(), 0);
  std::vector<int64_t> picked;
  for (int64_t row = 0; row < rows; ++row) {
    std::ranges::shuffle(order, generator);
    picked.insert(picked.end(), order.begin(), order.begin() + picks);
  }
  const auto loop = [=](const Inputs& in, void* output) {
    const auto* indices = in[1].As<int64_t>();
    const auto* values = in[2].As<float>();
    auto* cells = static_cast<float*>(output);
    std::copy_n(in[0].As<float>(), rows * columns, cells);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = row * picks; i < (row + 1) * picks; ++i) {
        cells[row * columns + indices[i]] = values[i];
      }
    }
  };
  return {"put_along_axis",
          {{Normals(rows * columns, 2), {rows, columns}},
           {std::move(picked), {rows, picks}},
           {Normals(rows * picks, 3), {rows, picks}}},
          {{"axis", 1}},
          loop};
}

template <typename Combine>
Workload ScatterRows(int64_t rows, int64_t width, int64_t targets,
                     const char* reduce, Combine combine) {
  Input index(Ids(rows, targets), {rows, width});
  index.strides = {1, 0};
  const auto loop = [=](const Inputs& in, void* output) {
    auto* cells = static_cast<float*>(output);
    std::copy_n(in[0].As<float>(), targets * width, cells);
    for (int64_t row = 0; row < rows; ++row) {
      float* to = cells + in[1].As<int64_t>()[row] * width;
      const float* from = in[2].As<float>() + row * width;
      for (int64_t i = 0; i < width; ++i) to[i] = combine(to[i], from[i]);
    }
  };
  return {"scatter_reduce",
          {{Normals(targets * width, 2), {targets, width}},
           index,
           {Normals(rows * width, 3), {rows, width}}},
          {{"dim", 0}, {"reduce", reduce}},
          loop,
          1e-4F};
}

Workload ScatterMean(int64_t count, int64_t targets) {
  const auto loop = [=](const Inputs& in, void* output) {
    const auto* index = in[1].As<int64_t>();
    const auto* src = in[2].As<float>();
    auto* cells = static_cast<float*>(output);
    std::copy_n(in[0].As<float>(), targets, cells);
    std::vector<int> hits(targets, 1);
    for (int64_t i = 0; i < count; ++i) {
      cells[index[i]] += src[i];
      ++hits[index[i]];
    }
    for (int64_t i = 0; i < targets; ++i)
      cells[i] /= static_cast<float>(hits[i]);
  };
  return {"scatter_reduce",
          {{Normals(targets, 2), {targets}},
           {Ids(count, targets), {count}},
           {Normals(count, 3), {count}}},
          {{"dim", 0}, {"reduce", "mean"}},
          loop,
          1e-5F};
}

// Writes `positions` new ones into a [64, 2048, 128] cache of bf16.
Workload CacheWrite(int64_t positions) {
  constexpr int64_t kHeads = 64;
  constexpr int64_t kLength = 2048;
  constexpr int64_t kWidth = 128;
  const auto halves = [](int64_t length, uint64_t seed) {
    return Input(Draw(kHeads * length * kWidth,
                      std::uniform_int_distribution<uint16_t>(), seed),
                 {8, 8, length, kWidth}, shapejit::kBF16);
  };
  std::vector<int64_t> index(positions);
  std::iota(index.begin(), index.end(), 700);
  const auto loop = [=](const Inputs& in, void* output) {
    for (int64_t head = 0; head < kHeads; ++head) {
      for (int64_t i = 0; i < positions; ++i) {
        std::copy_n(in[2].As<uint16_t>() + (head * positions + i) * kWidth,
                    kWidth,
                    static_cast<uint16_t*>(output) +
                        (head * kLength + in[1].As<int64_t>()[i]) * kWidth);
      }
    }
  };
  return {.op = "index_copy",
          .inputs = {halves(kLength, 2),
                     {index, {positions}},
                     halves(positions, 3)},
          .attributes = {{"dim", 2}},
          .loop = loop,
          .in_place = true};
}

std::vector<Row> Define() {
  const auto max = [](float a, float b) { return std::max(a, b); };
  return {
      {"bincount/32K_into_256", [] { return Bincount(Ids(32768, 256)); }},
      {"bincount/16M_into_100", [] { return Bincount(Ids(4 * k4M, 100)); }},
      {"bincount/4M_zipf_into_49152",
       [] { return Bincount(ZipfIds(k4M, 49152)); }},
      {"bincount/4M_weighted_into_1024",
       [] { return WeightedBincount(k4M, 1024); }},
      {"one_hot/19x16x15_to_2048", [] { return OneHot({19, 16, 15}, 2048); }},
      {"one_hot/4096x2_to_8", [] { return OneHot({4096, 2}, 8); }},
      {"put_along_axis/4096x256_from_8",
       [] { return PutAlongAxis(4096, 256, 8); }},
      {"put_along_axis/32x129280_permuted",
       [] { return PutAlongAxis(32, 129280, 129280); }},
      {"scatter_reduce/10556x16_sum",
       [] { return ScatterRows(10556, 16, 2708, "sum", std::plus()); }},
      {"scatter_reduce/1166243x32_sum",
       [] { return ScatterRows(1166243, 32, 169343, "sum", std::plus()); }},
      {"scatter_reduce/1166243x32_amax",
       [=] { return ScatterRows(1166243, 32, 169343, "amax", max); }},
      {"scatter_reduce/4M_into_1024_mean",
       [] { return ScatterMean(k4M, 1024); }},
      {"index_copy/1_position", [] { return CacheWrite(1); }},
      {"index_copy/512_positions", [] { return CacheWrite(512); }},
  };
}

const RowRegistration kRegistration(Define);

}  // namespace

}  // namespace bench
