#include "jit/vendor_library.h"

#include <glob.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "jit/worker_pool.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/MemoryBuffer.h"

namespace sj {
namespace {

namespace fs = std::filesystem;
using Elf = llvm::object::ELF64LEFile;

#ifdef __x86_64__
constexpr int kHostMachine = llvm::ELF::EM_X86_64;
#else
constexpr int kHostMachine = llvm::ELF::EM_AARCH64;
#endif

std::vector<fs::path> Glob(const fs::path& pattern) {
  glob_t matches = {};
  glob(pattern.c_str(), 0, nullptr, &matches);
  std::vector<fs::path> paths(matches.gl_pathv,
                              matches.gl_pathv + matches.gl_pathc);
  globfree(&matches);
  return paths;
}

void AddLoaderFolders(const fs::path& configuration, int includes_left,
                      std::vector<fs::path>& folders) {
  std::ifstream file(configuration);
  for (std::string line; std::getline(file, line);) {
    absl::string_view text = absl::StripAsciiWhitespace(
        absl::string_view(line).substr(0, line.find('#')));
    if (absl::StartsWith(text, "/")) {
      folders.emplace_back(std::string(text));
    } else if (absl::ConsumePrefix(&text, "include") && includes_left > 0) {
      const std::string pattern(absl::StripAsciiWhitespace(text));
      for (const fs::path& path : Glob(configuration.parent_path() / pattern)) {
        AddLoaderFolders(path, includes_left - 1, folders);
      }
    }
  }
}

// The files in `folder` whose names start with `prefix`, highest version first.
std::vector<fs::path> VersionsIn(const fs::path& folder,
                                 absl::string_view prefix) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(fs::absolute(folder, error), error), end;
       entry != end; entry.increment(error)) {
    if (absl::StartsWith(entry->path().filename().native(), prefix)) {
      paths.push_back(entry->path());
    }
  }
  std::ranges::sort(paths, [](const fs::path& a, const fs::path& b) {
    return strverscmp(a.c_str(), b.c_str()) > 0;
  });
  return paths;
}

// A part of a file that cannot be read counts as empty.
template <typename T>
T OrEmpty(llvm::Expected<T> part) {
  return llvm::expectedToOptional(std::move(part)).value_or(T());
}

bool Defines(const Elf& elf, llvm::StringRef name) {
  for (const Elf::Elf_Shdr& section : OrEmpty(elf.sections())) {
    if (section.sh_type != llvm::ELF::SHT_DYNSYM) continue;
    const llvm::StringRef names = OrEmpty(elf.getStringTableForSymtab(section));
    for (const Elf::Elf_Sym& symbol : OrEmpty(elf.symbols(&section))) {
      if (symbol.isDefined() && OrEmpty(symbol.getName(names)) == name) {
        return true;
      }
    }
  }
  return false;
}

std::string BuildId(const Elf& elf) {
  std::string id;
  for (const Elf::Elf_Shdr& section : OrEmpty(elf.sections())) {
    if (section.sh_type != llvm::ELF::SHT_NOTE) continue;
    llvm::Error error = llvm::Error::success();
    for (const Elf::Elf_Note& note : elf.notes(section, error)) {
      if (note.getType() == llvm::ELF::NT_GNU_BUILD_ID &&
          note.getName() == "GNU") {
        id = llvm::toHex(note.getDesc(/*Align=*/4), /*LowerCase=*/true);
      }
    }
    llvm::consumeError(std::move(error));
  }
  return id;
}

// Nothing unless the file is a library for this machine that defines `symbol`.
std::optional<VendorLibrary> Inspect(const fs::path& path,
                                     absl::string_view symbol) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const auto file = llvm::MemoryBuffer::getFile(
      path.native(), /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!file) return {};
  const auto elf = llvm::expectedToOptional(Elf::create((*file)->getBuffer()));
  if (!elf || !elf->getHeader().checkMagic() ||
      elf->getHeader().e_machine != kHostMachine ||
      !Defines(*elf, {symbol.data(), symbol.size()})) {
    return {};
  }
  std::string build = BuildId(*elf);
  if (build.empty()) build = absl::StrCat(status.st_size, "@", status.st_mtime);
  return VendorLibrary{path, std::move(build)};
}

}  // namespace

std::vector<fs::path> LibraryFolders(
    absl::Span<const char* const> root_variables, const char* default_root,
    absl::Span<const char* const> python_packages) {
  std::vector<fs::path> folders;
  if (const char* list = secure_getenv("LD_LIBRARY_PATH")) {
    for (const absl::string_view folder :
         absl::StrSplit(list, ':', absl::SkipEmpty())) {
      folders.emplace_back(std::string(folder));
    }
  }
  const auto add_root = [&folders](const char* root) {
    if (root == nullptr || *root == '\0') return;
    folders.push_back(fs::path(root) / "lib64");
    folders.push_back(fs::path(root) / "lib");
  };
  for (const char* name : root_variables) add_root(secure_getenv(name));
  // In a wheel, the workers are in site-packages/shapejit/libexec/shapejit.
  const fs::path prefix = DefaultWorkerFolder().parent_path().parent_path();
  if (std::error_code error; fs::exists(prefix / "__init__.py", error)) {
    for (const char* package : python_packages) {
      add_root((prefix.parent_path() / package).c_str());
    }
  }
  add_root(default_root);
  AddLoaderFolders("/etc/ld.so.conf", /*includes_left=*/4, folders);
  add_root("/usr");
  return folders;
}

std::optional<VendorLibrary> FindLibrary(
    absl::Span<const fs::path> folders,
    absl::Span<const absl::string_view> names, absl::string_view symbol,
    int newest) {
  for (const fs::path& folder : folders) {
    for (const absl::string_view name : names) {
      // The name with no version may be a stub, good only for linking.
      const std::string prefix = absl::StrCat(name, ".so.");
      for (const fs::path& path : VersionsIn(folder, prefix)) {
        const std::string version =
            path.filename().string().substr(prefix.size());
        if (std::strtol(version.c_str(), nullptr, 10) > newest) continue;
        if (auto library = Inspect(path, symbol)) return library;
      }
    }
  }
  return std::nullopt;
}

}  // namespace sj
