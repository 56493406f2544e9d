#include "python/core/warnings.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include "python/core/owned.h"

namespace sj::python {
namespace {

struct LoggedWarning {
  std::string text;
  LoggedWarning* earlier;
};

// A stack with no lock, which a fork could leave locked.
constinit std::atomic<LoggedWarning*> latest_warning = nullptr;

// The GIL guards these.
struct Warnings {
  PyObject* category = nullptr;
  std::deque<std::string> waiting;
  std::set<size_t> issued;  // Hashes of texts.
};

Warnings& TheWarnings() {
  // Never destroyed, since daemon threads may outlast static destructors.
  static auto* const kWarnings = new Warnings;
  return *kWarnings;
}

void Collect(void* /*context*/, int32_t level, const char* line) {
  if (level != SJ_LOG_WARNING) return;
  auto* const warning = new LoggedWarning{line, latest_warning.load()};
  while (!latest_warning.compare_exchange_weak(warning->earlier, warning)) {
  }
}

// Prints what the library does where there is no callback.
void PrintAndCollect(void* context, int32_t level, const char* line) {
  (void)std::fprintf(stderr, "shapejit: %s%s\n",
                     level == SJ_LOG_WARNING ? "warning: " : "", line);
  Collect(context, level, line);
}

[[gnu::cold, gnu::noinline]] void IssueWaiting(Warnings& warnings) {
  const auto end = static_cast<ptrdiff_t>(warnings.waiting.size());
  for (LoggedWarning* next = latest_warning.exchange(nullptr);
       next != nullptr;) {
    const std::unique_ptr<LoggedWarning> warning(next);
    next = warning->earlier;
    warnings.waiting.insert(warnings.waiting.begin() + end,
                            std::move(warning->text));
  }
  while (!warnings.waiting.empty()) {
    const std::string text = std::move(warnings.waiting.front());
    warnings.waiting.pop_front();
    // Python's own filter would repeat it for each line that calls.
    if (!warnings.issued.insert(std::hash<std::string>()(text)).second)
      continue;
    // The format replaces what is not UTF-8, as a path may be.
    if (PyErr_WarnFormat(warnings.category, 1, "%s", text.c_str()) != 0) {
      throw nb::python_error();
    }
  }
}

}  // namespace

void AddWarnings(nb::module_& module) {
  TheWarnings().category =
      AddExceptionClass(module, "ShapejitWarning", PyExc_RuntimeWarning,
                        "Results are right, but a cache, a bundle or a "
                        "recording is not working.");
  nb::module_::import_("atexit").attr("register")(
      nb::cpp_function(IssueWarnings));
}

void CollectWarnings(sj_runtime_options& options) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): Python sets variables with the GIL.
  const char* const level = std::getenv("SHAPEJIT_LOG");
  options.log = level != nullptr && *level != '\0' ? PrintAndCollect : Collect;
}

void IssueWarnings() {
  Warnings& warnings = TheWarnings();
  if (latest_warning.load() != nullptr || !warnings.waiting.empty()) {
    IssueWaiting(warnings);
  }
}

void CheckAfterWarnings(sj_error* error) {
  Owned<sj_error, sj_error_destroy> owned(error);
  IssueWarnings();
  Check(owned.release());
}

}  // namespace sj::python
