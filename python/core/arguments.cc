#include "python/core/arguments.h"

#include <cstring>
#include <optional>

#include "python/core/program.h"
#include "python/core/tuple.h"

namespace sj::python {
namespace {

nb::object Scalars() { return nb::module_::import_("shapejit._scalars"); }

// For None, and Python's own numbers and strings. A string is not copied.
std::optional<sj_arg> ConvertPlain(nb::handle object, Role role) {
  PyObject* const plain = object.ptr();
  if (object.is_none()) return sj_arg{.kind = SJ_ARG_NONE};
  if (nb::isinstance<nb::int_>(object)) {
    int overflow = 0;
    const int64_t integer = PyLong_AsLongLongAndOverflow(plain, &overflow);
    if (overflow != 0) role.Refuse(SJ_ERROR_VALUE, "does not fit in 64 bits");
    return sj_arg{
        .kind = nb::isinstance<nb::bool_>(object) ? SJ_ARG_BOOL : SJ_ARG_INT,
        .as = {.integer = integer}};
  }
  if (Py_TYPE(plain) == &PyFloat_Type) {
    return sj_arg{.kind = SJ_ARG_FLOAT,
                  .as = {.number = PyFloat_AsDouble(plain)}};
  }
  if (!nb::isinstance<nb::str>(object)) return std::nullopt;
  Py_ssize_t size = 0;
  const char* const text = PyUnicode_AsUTF8AndSize(plain, &size);
  if (text == nullptr) throw nb::python_error();
  if (std::memchr(text, '\0', size) != nullptr) {
    role.Refuse(SJ_ERROR_VALUE, "holds a null character");
  }
  return sj_arg{.kind = SJ_ARG_STRING, .as = {.string = text}};
}

}  // namespace

Arguments::Arguments(Run& run, size_t capacity)
    : run_(run), args_(run.arena()), kept_(run.arena()) {
  args_.reserve(capacity);
}

void Arguments::Add(nb::handle object, Role role, bool in_place) {
  args_.push_back(IsListOrTuple(object) ? ConvertList(nb::tuple(object), role)
                                        : Convert(object, role));
  if (!in_place) args_.back().name = role.parameter;
}

void Arguments::AddDType(nb::handle object, Role role) {
  Add(kept_.emplace_back(Scalars().attr("dtype_name")(object)), role);
}

sj_arg Arguments::Convert(nb::handle object, Role role) {
  if (const auto plain = ConvertPlain(object, role)) return *plain;
  if (const sj_tensor* tensor = run_.AddInput(object, role.parameter)) {
    return {.kind = SJ_ARG_TENSOR, .as = {.tensor = tensor}};
  }
  if (nb::isinstance<Handle>(object)) return nb::cast<Handle>(object).arg;
  if (nb::isinstance<Symbolic>(object)) {
    has_symbolic_ = true;
    return {.kind = SJ_ARG_NONE};
  }
  const nb::object number = Scalars().attr("to_number")(object);
  if (number.is_none()) {
    role.Refuse(SJ_ERROR_TYPE, "cannot take the type " + TypeName(object));
  }
  return ConvertPlain(number, role).value();
}

// A tuple, since another thread could change a list.
sj_arg Arguments::ConvertList(const nb::tuple& items, Role role) {
  kept_.push_back(items);
  sj_arg* const converted =
      std::pmr::polymorphic_allocator<sj_arg>(run_.arena())
          .allocate(items.size());
  for (size_t i = 0; i < items.size(); ++i) {
    converted[i] = Convert(items[i], role);
  }
  return {.kind = SJ_ARG_LIST, .as = {.list = {converted, items.size()}}};
}

}  // namespace sj::python
