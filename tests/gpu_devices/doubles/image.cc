#include "tests/gpu_devices/doubles/image.h"

#include <elf.h>

#include <cstdint>
#include <cstring>
#include <sstream>
#include <string_view>

namespace fake {
namespace {

template <typename T>
T ReadAt(const char* bytes, size_t offset) {
  T value;
  std::memcpy(&value, bytes + offset, sizeof(T));
  return value;
}

// A cubin's section ".nv.info.KERNEL" is a list of attributes.
size_t ArgumentBytes(const char* bytes, const Elf64_Shdr& section) {
  struct Attribute {
    uint8_t format;
    uint8_t kind;
    uint16_t value;
  };
  constexpr uint8_t kValueIsLength = 4;
  constexpr uint8_t kArgumentBytes = 0x19;
  for (size_t at = 0; at < section.sh_size; at += sizeof(Attribute)) {
    const auto attribute = ReadAt<Attribute>(bytes, section.sh_offset + at);
    if (attribute.kind == kArgumentBytes) return attribute.value;
    if (attribute.format == kValueIsLength) at += attribute.value;
  }
  return 0;
}

KernelTable ReadElf(const char* bytes, int machine) {
  const auto header = ReadAt<Elf64_Ehdr>(bytes, 0);
  if (header.e_machine != machine) return {};
  const auto section_at = [&](size_t index) {
    return ReadAt<Elf64_Shdr>(bytes,
                              header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const auto text_at = [&](size_t table, size_t offset) {
    return std::string(bytes + section_at(table).sh_offset + offset);
  };
  KernelTable kernels;
  for (size_t i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr section = section_at(i);
    const std::string name = text_at(header.e_shstrndx, section.sh_name);
    if (const std::string prefix = ".nv.info."; name.starts_with(prefix)) {
      kernels[name.substr(prefix.size())] = ArgumentBytes(bytes, section);
    }
    if (section.sh_type != SHT_SYMTAB && section.sh_type != SHT_DYNSYM)
      continue;
    for (size_t at = 0; at < section.sh_size; at += sizeof(Elf64_Sym)) {
      const auto symbol = ReadAt<Elf64_Sym>(bytes, section.sh_offset + at);
      if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) {
        kernels.try_emplace(text_at(section.sh_link, symbol.st_name));
      }
    }
  }
  return kernels;
}

KernelTable ReadPtx(const std::string& text) {
  constexpr std::string_view kEntry = ".entry ";
  KernelTable kernels;
  for (size_t at = 0; (at = text.find(kEntry, at)) != std::string::npos;) {
    at += kEntry.size();
    kernels[text.substr(at, text.find('(', at) - at)] =
        std::stoul(text.substr(text.find('[', at) + 1, 9));
  }
  return kernels;
}

}  // namespace

int CudaReleaseOf(const void* image) {
  const char* bytes = static_cast<const char*>(image);
  // A cubin's notes come before its table of sections.
  const std::string_view text(bytes, std::strncmp(bytes, ELFMAG, SELFMAG) == 0
                                         ? ReadAt<Elf64_Ehdr>(bytes, 0).e_shoff
                                         : std::strlen(bytes));
  constexpr std::string_view kMark = "tools, release ";
  const size_t at = text.find(kMark);
  return at == std::string_view::npos
             ? 0
             : std::stoi(std::string(text.substr(at + kMark.size(), 2)));
}

KernelTable ReadImage(const void* image, int machine) {
  const char* bytes = static_cast<const char*>(image);
  if (std::strncmp(bytes, ELFMAG, SELFMAG) == 0) return ReadElf(bytes, machine);
  if (std::strstr(bytes, "\n.target sm_") != nullptr) return ReadPtx(bytes);
  std::istringstream words(bytes);
  std::string word;
  KernelTable kernels;
  if (words >> word && word == "kernels") {
    while (words >> word) words >> kernels[word];
  }
  return kernels;
}

}  // namespace fake
