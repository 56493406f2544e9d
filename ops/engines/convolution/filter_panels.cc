#include "ops/engines/convolution/filter_panels.h"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "runtime/cpu/library_kernel.h"
#include "templates/cpu/copy_matrix.h"

namespace sj {
namespace {

using kernel::kFilterColumns;

// How many neighbouring channels of a column stay together.
constexpr int64_t ChannelsTogether(size_t element_bytes) {
  return element_bytes == 1 ? kernel::kFilterQuad : 1;
}

// Calls visit(its offset in the weights, that in the panels, its size) for each
// element of a panel. Offsets are in bytes.
template <size_t kBytes, typename Visit>
void ForEachWeightOfSize(const FilterPanels& filters, int64_t panel,
                         Visit visit) {
  constexpr int64_t kTogether = ChannelsTogether(kBytes);
  // Those of so many channels stay in the cache while all columns are visited.
  constexpr int64_t kChannelsAtOnce = 32;
  const kernel::FilterShape shape = filters.shape;
  const int64_t side = panel * kFilterColumns;
  const int64_t tap_pitch = filters.PaddedChannels() * kFilterColumns;
  const int64_t channel_stride = shape.ChannelStride();
  for (int64_t top = 0; top < shape.channels; top += kChannelsAtOnce) {
    const int64_t bottom = std::min(top + kChannelsAtOnce, shape.channels);
    for (int64_t j = 0;
         j < std::min<int64_t>(kFilterColumns, shape.columns - side); ++j) {
      const int64_t filter = shape.OffsetOf(side + j);
      for (int64_t t = 0; t < shape.taps; ++t) {
        const int64_t tap =
            (panel * shape.taps + t) * tap_pitch + j * kTogether;
        for (int64_t c = top; c < bottom; ++c) {
          visit((filter + c * channel_stride + t) * kBytes,
                (tap + c / kTogether * kTogether * kFilterColumns +
                 c % kTogether) *
                    kBytes,
                kBytes);
        }
      }
    }
  }
}

template <typename Visit>
void ForEachWeight(const FilterPanels& filters, int64_t panel, Visit visit) {
  switch (filters.element_bytes) {
    case 1:
      return ForEachWeightOfSize<1>(filters, panel, visit);
    case 2:
      return ForEachWeightOfSize<2>(filters, panel, visit);
    case 4:
      return ForEachWeightOfSize<4>(filters, panel, visit);
    default:
      return ForEachWeightOfSize<8>(filters, panel, visit);
  }
}

// The usual case, which must be quick since weights that are not constants are
// packed in every run. A panel is then the transpose of its filters, but for
// the order of its rows.
void TransposePanel(const FilterPanels& filters, int64_t panel,
                    const std::byte* weights, std::byte* packed) {
  constexpr int64_t kRowsAtOnce = 128;
  const kernel::FilterShape shape = filters.shape;
  const int bytes = filters.element_bytes;
  const int64_t length = shape.channels * shape.taps;
  const int64_t row_bytes = int64_t{kFilterColumns} * bytes;
  const std::byte* const from =
      weights + panel * kFilterColumns * length * bytes;
  std::byte* const to = packed + panel * filters.PanelBytes();
  alignas(64) std::byte rows[kRowsAtOnce * kFilterColumns * sizeof(float)];
  for (int64_t top = 0, channel = 0, tap = 0; top < length;
       top += kRowsAtOnce) {
    const int64_t count = std::min(kRowsAtOnce, length - top);
    kernel::sj_copy_matrix({{rows, kFilterColumns, 1},
                            {from + top * bytes, 1, length},
                            {count, kFilterColumns},
                            bytes});
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(to + (tap * shape.channels + channel) * row_bytes,
                  rows + i * row_bytes, row_bytes);
      if (++tap == shape.taps) {
        tap = 0;
        ++channel;
      }
    }
  }
}

struct FilterPacking {
  const FilterPanels* filters;
  const std::byte* weights;
  std::byte* packed;
};

void PackFilterShare(const FilterPacking& args, kernel::Task task) {
  const FilterPanels& filters = *args.filters;
  const kernel::Interval share = task.Share(filters.Panels());
  for (int64_t panel = share.begin; panel < share.end; ++panel) {
    const bool is_full = (panel + 1) * kFilterColumns <= filters.shape.columns;
    if (is_full && !filters.shape.transposed &&
        (filters.element_bytes == 2 || filters.element_bytes == 4)) {
      TransposePanel(filters, panel, args.weights, args.packed);
      continue;
    }
    if (filters.PaddedChannels() != filters.shape.channels || !is_full) {
      std::memset(args.packed + panel * filters.PanelBytes(), 0,
                  filters.PanelBytes());
    }
    ForEachWeight(filters, panel, [args](size_t from, size_t to, size_t bytes) {
      std::memcpy(args.packed + to, args.weights + from, bytes);
    });
  }
}

}  // namespace

FilterSizes FilterSizes::Of(const Call& call, const TensorType& weight) {
  const int64_t groups = call.Int("groups");
  const bool transposed = call.Bool("transposed");
  const Shape& shape = weight.shape;
  return {.dtype = weight.dtype,
          .columns = transposed ? shape[1] * groups : shape[0],
          .channels = transposed ? FloorDiv(shape[0], groups) : shape[1],
          .taps = {shape.begin() + 2, shape.end()},
          .groups = groups,
          .transposed = transposed};
}

Dim FilterSizes::PaddedChannels() const {
  const int64_t together = ChannelsTogether(SizeOf(dtype));
  return CeilDiv(channels, together) * together;
}

TensorType FilterSizes::PackedType() const {
  return {dtype,
          {CeilDiv(columns, kFilterColumns), Product(taps) * PaddedChannels(),
           kFilterColumns}};
}

FilterPanels FilterPanels::Of(const FilterSizes& sizes) {
  return {{sizes.columns.offset(), sizes.channels.offset(),
           Product(sizes.taps).offset(), sizes.groups, sizes.transposed},
          SizeOf(sizes.dtype)};
}

int64_t FilterPanels::PaddedChannels() const {
  const int64_t together = ChannelsTogether(element_bytes);
  return kernel::CeilDiv(shape.channels, together) * together;
}

int64_t FilterPanels::Panels() const {
  return kernel::CeilDiv<int64_t>(shape.columns, kFilterColumns);
}

int64_t FilterPanels::PanelBytes() const {
  return shape.taps * PaddedChannels() * kFilterColumns * element_bytes;
}

absl::Status FilterPanels::Pack(Launch& launch, const std::byte* weights,
                                std::byte* packed) const {
  if (Panels() * PanelBytes() == 0) return absl::OkStatus();
  return RunOnCpu<PackFilterShare>(launch.stream(),
                                   launch.TasksFor(Panels(), 4 * PanelBytes()),
                                   FilterPacking{this, weights, packed});
}

void FilterPanels::Unpack(const std::byte* packed, std::byte* weights) const {
  for (int64_t panel = 0; panel < Panels(); ++panel) {
    ForEachWeight(*this, panel, [=](size_t to, size_t from, size_t bytes) {
      std::memcpy(weights + to, packed + from, bytes);
    });
  }
}

bool operator==(const FilterPanels& a, const FilterPanels& b) {
  const auto parts = [](const FilterPanels& x) {
    return std::tie(x.shape.columns, x.shape.channels, x.shape.taps,
                    x.shape.groups, x.shape.transposed, x.element_bytes);
  };
  return parts(a) == parts(b);
}

FilterLocator::FilterLocator(const FilterSizes& sizes, Lowering& lowering)
    : fixed_{{.groups = sizes.groups, .transposed = sizes.transposed},
             SizeOf(sizes.dtype)},
      columns_(lowering.AddSize(sizes.columns)),
      channels_(lowering.AddSize(sizes.channels)),
      taps_(lowering.AddSize(Product(sizes.taps))) {}

FilterPanels FilterLocator::Locate(const Launch& launch) const {
  FilterPanels filters = fixed_;
  filters.shape.columns = launch[columns_];
  filters.shape.channels = launch[channels_];
  filters.shape.taps = launch[taps_];
  return filters;
}

}  // namespace sj
