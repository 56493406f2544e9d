#include "tools/npy.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <optional>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/text.h"

namespace sj {
namespace {

constexpr absl::string_view kMagic = "\x93NUMPY";
constexpr size_t kMaxHeaderBytes = 1 << 20;

// NumPy's codes, in the order of DType.
constexpr std::array<absl::string_view, kDTypes.size()> kTypeCodes = {
    "b1", "u1", "i1", "i2", "i4", "i8", "f2", "V2", "f4", "f8"};

struct Header {
  DType dtype = DType::kU8;
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<int64_t> shape;
};

// The header is a Python dict with three known keys. Returns what follows one.
absl::StatusOr<absl::string_view> TextAfterKey(absl::string_view header,
                                               absl::string_view key) {
  for (const char* quote : {"'", "\""}) {
    const size_t at = header.find(absl::StrCat(quote, key, quote));
    if (at == absl::string_view::npos) continue;
    absl::string_view rest =
        absl::StripLeadingAsciiWhitespace(header.substr(at + key.size() + 2));
    if (absl::ConsumePrefix(&rest, ":")) {
      return absl::StripLeadingAsciiWhitespace(rest);
    }
  }
  return Error(kFileError, "its header has no '", key, "'");
}

absl::Status ParseDescr(absl::string_view text, Header& header) {
  if (!absl::ConsumePrefix(&text, "'") && !absl::ConsumePrefix(&text, "\"")) {
    return Error(kTypeError, "it has a structured dtype");
  }
  const absl::string_view descr = text.substr(0, text.find_first_of("'\""));
  const absl::string_view code =
      descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
  const auto* found = std::ranges::find(kTypeCodes, code);
  if (found == kTypeCodes.end()) {
    return Error(kTypeError, "its dtype ", Quote(descr), " is not one of ",
                 kAllDTypes.ToString());
  }
  header.dtype = kDTypes[found - kTypeCodes.begin()];
  header.big_endian = absl::StartsWith(descr, ">");
  return absl::OkStatus();
}

absl::Status ParseShape(absl::string_view text, Header& header) {
  const size_t end = text.find(')');
  if (!absl::StartsWith(text, "(") || end == absl::string_view::npos) {
    return Error(kFileError, "its shape is not a tuple");
  }
  for (absl::string_view size :
       absl::StrSplit(text.substr(1, end - 1), ',', absl::SkipWhitespace())) {
    // Python 2 wrote its long integers as 3L.
    size = absl::StripSuffix(absl::StripAsciiWhitespace(size), "L");
    if (!absl::SimpleAtoi(size, &header.shape.emplace_back())) {
      return Error(kFileError, "its shape has the size ", Quote(size));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Header> ParseHeader(absl::string_view text) {
  Header header;
  SJ_ASSIGN_OR_RETURN(const auto descr, TextAfterKey(text, "descr"));
  SJ_RETURN_IF_ERROR(ParseDescr(descr, header));
  SJ_ASSIGN_OR_RETURN(const auto order, TextAfterKey(text, "fortran_order"));
  header.fortran_order = absl::StartsWith(order, "True");
  if (!header.fortran_order && !absl::StartsWith(order, "False")) {
    return Error(kFileError, "its fortran_order is neither True nor False");
  }
  SJ_ASSIGN_OR_RETURN(const auto shape, TextAfterKey(text, "shape"));
  SJ_RETURN_IF_ERROR(ParseShape(shape, header));
  return header;
}

absl::Status CutOff(absl::string_view part, size_t have, size_t need) {
  return Error(kFileError, "it is cut off: its ", part, " has ", have, " of ",
               need, " bytes");
}

absl::Status ReadAll(const File& file, absl::string_view part,
                     absl::Span<char> buffer) {
  SJ_ASSIGN_OR_RETURN(const size_t count, file.Read(buffer));
  return count == buffer.size() ? absl::OkStatus()
                                : CutOff(part, count, buffer.size());
}

absl::StatusOr<Header> ReadHeader(const File& file) {
  std::array<char, 8> start{};
  SJ_ASSIGN_OR_RETURN(const size_t count, file.Read(absl::MakeSpan(start)));
  const absl::string_view text(start.data(), count);
  if (absl::StartsWith(text, "PK")) {
    return Error(kFileError,
                 "it is a zip archive, as .npz is, and not a .npy file");
  }
  if (!absl::StartsWith(kMagic, text.substr(0, kMagic.size()))) {
    return Error(kFileError, "it is not a .npy file");
  }
  if (count < start.size()) return CutOff("signature", count, start.size());
  const int version = static_cast<uint8_t>(start[kMagic.size()]);
  if (version < 1 || version > 3) {
    return Error(kFileError, "its format version (", version,
                 ") is not 1, 2 or 3");
  }
  uint32_t size = 0;
  SJ_RETURN_IF_ERROR(
      ReadAll(file, "header's length",
              {reinterpret_cast<char*>(&size), version == 1 ? 2U : 4U}));
  if (size > kMaxHeaderBytes) {
    return Error(kFileError, "its header has ", size,
                 " bytes, and the limit is ", kMaxHeaderBytes);
  }
  std::string header(size, '\0');
  SJ_RETURN_IF_ERROR(ReadAll(file, "header", absl::MakeSpan(header)));
  return ParseHeader(header);
}

// Reorders here, so that a file's order never decides which kernels are needed.
absl::StatusOr<HostArray> FromFortranOrder(const HostArray& stored) {
  SJ_ASSIGN_OR_RETURN(HostArray array,
                      HostArray::Allocate(stored.dtype(), stored.shape()));
  const TensorView view = array.ViewAt(array.bytes().data());
  const DimArray strides = view.Strides();
  const int size = SizeOf(view.dtype);
  for (int64_t i = 0; i < view.count; ++i) {
    int64_t offset = 0;
    int64_t rest = i;
    for (int d = 0; d < view.rank; ++d) {
      offset += rest % view.sizes[d] * strides[d];
      rest /= view.sizes[d];
    }
    std::memcpy(view.data + offset * size, &stored.bytes()[i * size], size);
  }
  return array;
}

absl::StatusOr<HostArray> Read(const std::string& path) {
  const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open()) return SystemError(kFileError, "cannot open it");
  SJ_ASSIGN_OR_RETURN(const Header header, ReadHeader(file));
  SJ_ASSIGN_OR_RETURN(const int64_t bytes, BytesOf(header.dtype, header.shape));
  // Before allocating, since a damaged header can claim any size.
  struct stat status = {};
  if (fstat(file.descriptor(), &status) == 0 && S_ISREG(status.st_mode)) {
    const off_t left = status.st_size - lseek(file.descriptor(), 0, SEEK_CUR);
    if (left < bytes) return CutOff("data", left, bytes);
  }
  SJ_ASSIGN_OR_RETURN(HostArray array,
                      HostArray::Allocate(header.dtype, header.shape));
  const absl::Span<char> data = array.bytes();
  SJ_RETURN_IF_ERROR(ReadAll(file, "data", data));
  if (header.big_endian) {
    const int size = SizeOf(header.dtype);
    for (char* element = data.begin(); element != data.end(); element += size) {
      std::reverse(element, element + size);
    }
  }
  if (header.fortran_order) return FromFortranOrder(array);
  return array;
}

std::string EncodeHeader(const HostArray& array) {
  const std::vector<int64_t>& shape = array.shape();
  std::string dict = absl::StrCat(
      "{'descr': '", SizeOf(array.dtype()) == 1 ? "|" : "<",
      kTypeCodes[static_cast<size_t>(array.dtype())],
      "', 'fortran_order': False, 'shape': (", absl::StrJoin(shape, ", "),
      shape.size() == 1 ? "," : "", "), }");
  // NumPy leaves room for the first dim to grow, and aligns the data.
  constexpr size_t kGrowthDigits = 21;
  constexpr size_t kDataAlignment = 64;
  if (!shape.empty())
    dict.append(kGrowthDigits - absl::StrCat(shape[0]).size(), ' ');
  dict.append(
      kDataAlignment - (kMagic.size() + 5 + dict.size()) % kDataAlignment, ' ');
  dict += '\n';
  const std::string version_and_size = {1, 0,
                                        static_cast<char>(dict.size() & 0xff),
                                        static_cast<char>(dict.size() >> 8)};
  return absl::StrCat(kMagic, version_and_size, dict);
}

absl::Status Write(const std::string& path, const HostArray& array) {
  namespace fs = std::filesystem;
  const auto write_to = [&array](const auto& file) {
    SJ_RETURN_IF_ERROR(file.Write(EncodeHeader(array)));
    return file.Write({array.bytes().data(), array.bytes().size()});
  };
  std::error_code error;
  // Opened anew, a file that the shell is appending to would be overwritten.
  if (path == "/dev/stdout") return write_to(File(dup(STDOUT_FILENO)));
  const fs::file_status existing = fs::status(path, error);
  if (fs::exists(existing) && (!fs::is_regular_file(existing) ||
                               fs::hard_link_count(path, error) == 0)) {
    // A pipe, a device or a nameless file under /dev/fd cannot be replaced.
    const File file(open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));
    if (!file.is_open()) return SystemError(kFileError, "cannot open it");
    return write_to(file);
  }
  // A request to stop waits until no temporary file is left.
  sigset_t stops;
  sigset_t previous;
  sigemptyset(&stops);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&stops, signal);
  pthread_sigmask(SIG_BLOCK, &stops, &previous);
  const absl::Cleanup unblock = [&] {
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  };
  // A file that is replaced keeps its permissions, and links to it hold.
  const mode_t mode =
      fs::exists(existing) ? static_cast<mode_t>(existing.permissions()) : 0666;
  SJ_ASSIGN_OR_RETURN(const fs::path target, FollowLinks(path));
  SJ_ASSIGN_OR_RETURN(PendingFile file,
                      PendingFile::Create(AT_FDCWD, target, mode));
  if (fs::exists(existing)) SJ_RETURN_IF_ERROR(file.SetMode(mode));
  SJ_RETURN_IF_ERROR(write_to(file));
  return file.Publish();
}

}  // namespace

absl::StatusOr<HostArray> ReadNpy(const std::string& path) {
  absl::StatusOr<HostArray> array = Read(path);
  if (!array.ok()) return Annotate(path, array.status());
  return array;
}

absl::Status WriteNpy(const std::string& path, const HostArray& array) {
  return Annotate(path, Write(path, array));
}

}  // namespace sj
