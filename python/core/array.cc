#include "python/core/array.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace sj::python {
namespace {

static_assert(std::endian::native == std::endian::little);

const dlpack::Exchange* ToExchange(nb::handle capsule) {
  constexpr const char* kName = "dlpack_exchange_api";
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return nullptr;
  const auto* exchange = static_cast<const dlpack::Exchange*>(
      PyCapsule_GetPointer(capsule.ptr(), kName));
  while (exchange != nullptr &&
         exchange->version.major != dlpack::kMajorVersion) {
    exchange = exchange->older;
  }
  return exchange != nullptr && exchange->view_object != nullptr ? exchange
                                                                 : nullptr;
}

nb::object Frameworks() { return nb::module_::import_("shapejit._frameworks"); }

template <typename Part>
std::optional<Part> UnlessNone(nb::handle adapter) {
  if (adapter.is_none()) return std::nullopt;
  return Part(adapter);
}

[[gnu::noinline]] const Framework* NewFramework(nb::handle type) {
  const bool has_buffer =
      PyType_GetSlot(reinterpret_cast<PyTypeObject*>(type.ptr()),
                     Py_bf_getbuffer) != nullptr;
  const nb::object adapter = Frameworks().attr("find")(type, has_buffer);
  if (adapter.is_none()) return nullptr;
  return new Framework{
      .adapter = adapter,
      .empty = adapter.attr("empty"),
      .plain_empty = adapter.attr("plain_empty"),
      .plain_dtypes = nb::cast<nb::dict>(adapter.attr("plain_dtypes")),
      .host_allocator =
          UnlessNone<TorchAllocator>(adapter.attr("host_allocator")),
      .will_write = adapter.attr("will_write"),
      .screen = UnlessNone<Screen>(adapter.attr("screen")),
      .exchange = ToExchange(adapter.attr("exchange")),
      .uses_buffers = nb::cast<bool>(adapter.attr("uses_buffers")),
      .always_writable = nb::cast<bool>(adapter.attr("always_writable"))};
}

// The dtype that the struct module's `format` stands for.
std::optional<sj_dtype> ParseFormat(const char* format, Py_ssize_t item_size) {
  std::string_view text = format != nullptr ? format : "B";
  if (text.find_first_of("@=<") == 0) text.remove_prefix(1);
  if (text.size() != 1) return std::nullopt;
  const auto bits = static_cast<uint8_t>(8 * item_size);
  switch (text.front()) {
    case '?':
      return sj_dtype{SJ_BOOL, bits, 1};
    case 'B':
      return sj_dtype{SJ_UINT, bits, 1};
    case 'b':
    case 'h':
    case 'i':
    case 'l':
    case 'q':
      return sj_dtype{SJ_INT, bits, 1};
    case 'e':
    case 'f':
    case 'd':
      return sj_dtype{SJ_FLOAT, bits, 1};
    default:
      return std::nullopt;
  }
}

void CheckRank(int rank, Role role) {
  if (rank >= 0 && rank <= SJ_MAX_RANK) return;
  role.Refuse(SJ_ERROR_SHAPE, "has rank " + std::to_string(rank) +
                                  ", and the limit is " +
                                  std::to_string(SJ_MAX_RANK));
}

}  // namespace

const Framework* FrameworkOf(nb::handle type) {
  // A process has few such types, so a search is quicker than hashing.
  static auto* const kKnown =
      new std::vector<std::pair<nb::object, const Framework*>>;
  for (const auto& [known, framework] : *kKnown) {
    if (known.is(type)) return framework;
  }
  const Framework* const framework = NewFramework(type);
  kKnown->emplace_back(nb::borrow(type), framework);
  return framework;
}

const Framework& DefaultFramework(bool on_gpu) {
  return *FrameworkOf(Frameworks().attr("default_type")(on_gpu));
}

nb::handle NameOf(sj_dtype dtype) {
  // By code, then by size in bytes.
  static std::array<std::array<PyObject*, 9>, SJ_BOOL + 1> names = {};
  PyObject*& name = names.at(dtype.code).at(dtype.bits / 8);
  if (name == nullptr) {
    constexpr std::array kFormats = {"i%d",  "u%d", "f%d", "",
                                     "bf%d", "",    "bool"};
    name = PyUnicode_FromFormat(kFormats.at(dtype.code), dtype.bits);
    if (name == nullptr) throw nb::python_error();
  }
  return name;
}

std::array<int64_t, SJ_MAX_RANK> StridesOf(const sj_tensor& tensor) {
  std::array<int64_t, SJ_MAX_RANK> strides = {};
  uint64_t count = 1;
  for (int d = tensor.ndim - 1; d >= 0; --d) {
    strides[d] = tensor.strides != nullptr ? tensor.strides[d] : count;
    count *= std::max<int64_t>(tensor.shape[d], 1);
  }
  return strides;
}

Array::Array(nb::handle object, const Framework& framework, Role role)
    : object_(nb::borrow(object)) {
  if (framework.exchange != nullptr) {
    ViewExchanged(*framework.exchange, role);
  } else if (framework.uses_buffers) {
    ViewBuffer(framework, role);
  } else {
    ViewCapsule(framework, role);
  }
}

bool Array::IsWritable(const Framework& framework) const {
  const dlpack::Exchange* const exchange = framework.exchange;
  if (exchange == nullptr) return writable_;
  if (framework.always_writable) return true;
  // A view has no flags.
  dlpack::Managed* exported = nullptr;
  if (exchange->from_object(object_.ptr(), &exported) != 0) {
    throw nb::python_error();
  }
  return dlpack::OwnedManaged(exported)->IsWritable();
}

bool Array::IsContiguous() const {
  if (tensor_.strides == nullptr) return true;
  bool contiguous = true;
  uint64_t count = 1;
  for (int d = tensor_.ndim - 1; d >= 0; --d) {
    contiguous &= shape_[d] == 1 || static_cast<uint64_t>(strides_[d]) == count;
    count *= shape_[d];
  }
  return contiguous || count == 0;
}

void Array::ViewBuffer(const Framework& framework, Role role) {
  std::optional<sj_dtype> dtype;
  if (PyObject_GetBuffer(object_.ptr(), &buffer_, PyBUF_RECORDS_RO) == 0) {
    dtype = ParseFormat(buffer_.format, buffer_.itemsize);
  }
  if (!dtype) {
    PyErr_Clear();
    PyBuffer_Release(&buffer_);
    const nb::object bits = framework.adapter.attr("bfloat16_bits")(
        object_, role.function, role.parameter);
    if (PyObject_GetBuffer(bits.ptr(), &buffer_, PyBUF_RECORDS_RO) != 0) {
      throw nb::python_error();
    }
    dtype = {SJ_BFLOAT, 16, 1};
  }
  CheckRank(buffer_.ndim, role);
  std::copy_n(buffer_.shape, buffer_.ndim, shape_.begin());
  for (int d = 0; buffer_.strides != nullptr && d < buffer_.ndim; ++d) {
    strides_[d] = buffer_.strides[d] / buffer_.itemsize;
    if (buffer_.strides[d] % buffer_.itemsize != 0 && shape_[d] > 1) {
      role.Refuse(SJ_ERROR_VALUE,
                  "has a stride that is not a whole number of elements");
    }
  }
  writable_ = buffer_.readonly == 0;
  tensor_ = {.data = buffer_.buf,
             .device = {SJ_HOST, 0},
             .ndim = buffer_.ndim,
             .dtype = *dtype,
             .shape = shape_.data(),
             .strides = buffer_.strides != nullptr ? strides_.data() : nullptr};
}

void Array::ViewExchanged(const dlpack::Exchange& exchange, Role role) {
  sj_tensor tensor = {};
  if (exchange.view_object(object_.ptr(), &tensor) != 0) {
    // PyTorch follows its reason with a stack trace.
    const std::string reason = nb::str(nb::python_error().value()).c_str();
    role.Refuse(SJ_ERROR_TYPE, "is not a strided array in memory: " +
                                   reason.substr(0, reason.find('\n')));
  }
  View(tensor, role);
}

// The capsule is not consumed, so it frees the tensor when it is dropped.
void Array::ViewCapsule(const Framework& framework, Role role) {
  capsule_ = framework.adapter.attr("export")(object_);
  const auto open = [&](const char* name) {
    return PyCapsule_IsValid(capsule_.ptr(), name) != 0
               ? PyCapsule_GetPointer(capsule_.ptr(), name)
               : nullptr;
  };
  if (const auto* tensor = static_cast<const sj_tensor*>(open("dltensor"))) {
    writable_ = framework.always_writable;
    View(*tensor, role);
    return;
  }
  using dlpack::Managed;
  const auto* managed = static_cast<const Managed*>(open("dltensor_versioned"));
  if (managed == nullptr || managed->version.major != dlpack::kMajorVersion) {
    role.Refuse(SJ_ERROR_TYPE, "did not export a capsule of DLPack 0 or 1");
  }
  writable_ = managed->IsWritable();
  View(managed->tensor, role);
}

void Array::View(const sj_tensor& tensor, Role role) {
  CheckRank(tensor.ndim, role);
  tensor_ = tensor;
  std::copy_n(tensor.shape, tensor.ndim, shape_.begin());
  tensor_.shape = shape_.data();
  if (tensor.strides != nullptr) {
    std::copy_n(tensor.strides, tensor.ndim, strides_.begin());
    tensor_.strides = strides_.data();
  }
  const int32_t type = tensor.device.type;
  if (type == SJ_HOST || type == dlpack::kCudaHost ||
      type == dlpack::kHipHost) {
    tensor_.device = {SJ_HOST, 0};
  }
}

}  // namespace sj::python
