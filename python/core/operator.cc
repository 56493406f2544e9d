#include "python/core/operator.h"

#include <algorithm>
#include <exception>
#include <new>
#include <span>
#include <string>
#include <vector>

#include "python/core/arguments.h"
#include "python/core/run.h"

namespace sj::python {
namespace {

// The context variable that holds the trace under way.
PyObject* current_trace = nullptr;

bool IsTracing() {
  PyObject* trace = nullptr;
  if (PyContextVar_Get(current_trace, Py_None, &trace) != 0) {
    throw nb::python_error();
  }
  return !nb::steal(trace).is_none();
}

struct Parameter {
  std::string name;
  bool is_required = false;
  bool is_dtype = false;
  bool takes_sizes = false;
  bool takes_tensors = false;
};

class Operator {
 public:
  Operator(const nb::dict& schema, const char* doc);

  const std::string& name() const { return name_; }
  const std::string& doc() const { return doc_; }

  // The arguments are as the vectorcall protocol passes them.
  nb::object Call(PyObject* const* args, size_t count,
                  PyObject* keywords) const;

 private:
  // Gives each parameter its argument, or leaves it null.
  void Bind(PyObject* const* args, size_t count, PyObject* keywords,
            std::span<PyObject*> bound) const;
  nb::object AddToTrace(std::span<PyObject* const> bound) const;
  [[noreturn]] void RefuseCall(const std::string& complaint) const;

  std::string name_;
  std::string doc_;
  size_t result_count_;
  size_t positional_count_ = 0;
  bool takes_tensors_ = false;
  std::vector<Parameter> parameters_;  // The last two are out and device.
};

Operator::Operator(const nb::dict& schema, const char* doc)
    : name_(nb::cast<const char*>(schema["name"])),
      doc_(doc),
      result_count_(nb::cast<size_t>(schema["results"])) {
  for (const nb::handle item : schema["params"]) {
    const auto param = nb::cast<nb::dict>(item);
    const std::string kind = nb::cast<const char*>(param["kind"]);
    parameters_.push_back(
        {.name = nb::cast<const char*>(param["name"]),
         .is_required = !param.contains("default"),
         .is_dtype = kind == "dtype",
         .takes_sizes = kind == "dims" || param.contains("size"),
         .takes_tensors = kind.starts_with("tensor")});
    if (!nb::cast<bool>(param["keyword_only"])) ++positional_count_;
    takes_tensors_ |= parameters_.back().takes_tensors;
  }
  parameters_.push_back({.name = "out"});
  parameters_.push_back({.name = "device"});
}

nb::object Operator::Call(PyObject* const* args, size_t count,
                          PyObject* keywords) const {
  Run run(name_.c_str(), result_count_);
  std::pmr::vector<PyObject*> bound(parameters_.size(), run.arena());
  Bind(args, count, keywords, bound);

  const size_t own = parameters_.size() - 2;
  Arguments arguments(run, own);
  bool names_dims = false;
  for (size_t i = 0; i < own; ++i) {
    const Parameter& parameter = parameters_[i];
    const Role role = {name_.c_str(), parameter.name.c_str()};
    if (bound[i] == nullptr) {
      if (parameter.is_required) RefuseCall(parameter.name + " is missing");
    } else if (parameter.is_dtype) {
      arguments.AddDType(bound[i], role);
    } else {
      arguments.Add(bound[i], role, i < count && parameter.takes_tensors);
      names_dims |= parameter.takes_sizes && nb::isinstance<nb::str>(bound[i]);
    }
  }
  const nb::handle out = bound[own] != nullptr ? bound[own] : Py_None;
  const nb::handle where = bound.back() != nullptr ? bound.back() : Py_None;

  // Even of an array, a part that a named dim bounds is known only in a run.
  // What is made from sizes is a stand-in, whether or not they are known.
  if (arguments.has_symbolic() ||
      ((names_dims || (!takes_tensors_ && out.is_none() && where.is_none())) &&
       IsTracing())) [[unlikely]] {
    if (!out.is_none() || !where.is_none()) {
      Raise(SJ_ERROR_TYPE, name_ + ": a traced call takes no out or device");
    }
    return AddToTrace(std::span(bound).first(own));
  }
  const std::span<const sj_arg> list = arguments.get();
  run.SetOutputs(out);
  sj_device* const device = run.ChooseDevice(where)->get();
  return run.Execute(
      [&](const sj_tensor* outputs, const sj_run_options* options) {
        return sj_call(device, name_.c_str(), list.data(), list.size(), outputs,
                       result_count_, options);
      },
      /*as_tuple=*/result_count_ != 1);
}

void Operator::Bind(PyObject* const* args, size_t count, PyObject* keywords,
                    std::span<PyObject*> bound) const {
  if (count > positional_count_) RefuseCall("too many positional arguments");
  std::copy_n(args, count, bound.begin());
  if (keywords == nullptr) return;
  for (const nb::handle keyword : nb::borrow<nb::tuple>(keywords)) {
    Py_ssize_t size = 0;
    const char* const text = PyUnicode_AsUTF8AndSize(keyword.ptr(), &size);
    if (text == nullptr) throw nb::python_error();
    const std::string_view name(text, size);
    const size_t index =
        std::ranges::find(parameters_, name, &Parameter::name) -
        parameters_.begin();
    if (index == parameters_.size()) {
      RefuseCall("unknown argument '" + std::string(name) + "'");
    }
    if (bound[index] != nullptr) {
      RefuseCall(std::string(name) + " is given twice");
    }
    bound[index] = args[count++];
  }
}

[[gnu::noinline]] nb::object Operator::AddToTrace(
    std::span<PyObject* const> bound) const {
  const nb::dict arguments;
  for (size_t i = 0; i < bound.size(); ++i) {
    if (bound[i] == nullptr) continue;
    arguments[parameters_[i].name.c_str()] = nb::handle(bound[i]);
  }
  return nb::module_::import_("shapejit._trace")
      .attr("call")(name_.c_str(), arguments);
}

void Operator::RefuseCall(const std::string& complaint) const {
  Raise(SJ_ERROR_TYPE, name_ + ": " + complaint + "; the signature is " +
                           doc_.substr(0, doc_.find('\n')));
}

// A builtin function is cheaper to call than a bound object, and is inspected
// and pickled like any other. Its only state is that of its module, so each has
// a module to itself.
PyModuleDef holder_definition = {.m_base = PyModuleDef_HEAD_INIT,
                                 .m_name = "shapejit",
                                 .m_size = sizeof(Operator*)};

const Operator*& OperatorIn(PyObject* holder) {
  return *static_cast<const Operator**>(PyModule_GetState(holder));
}

// Flattened, because the many small steps cost more to call than to do.
[[gnu::flatten]] PyObject* CallOperator(PyObject* holder, PyObject* const* args,
                                        Py_ssize_t count, PyObject* keywords) {
  try {
    return OperatorIn(holder)->Call(args, count, keywords).release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

}  // namespace

void AddCurrentTrace(nb::module_& module) {
  current_trace = PyContextVar_New("shapejit.trace", Py_None);
  if (current_trace == nullptr) throw nb::python_error();
  module.attr("current_trace") = nb::handle(current_trace);
}

nb::object MakeOperator(const nb::dict& schema, const char* doc) {
  const nb::object holder = nb::steal(PyModule_Create(&holder_definition));
  if (!holder.is_valid()) throw nb::python_error();
  // Like the definitions of other builtin functions, these are never freed.
  const Operator* const op = OperatorIn(holder.ptr()) =
      new Operator(schema, doc);
  auto* const method =
      new PyMethodDef{.ml_name = op->name().c_str(),
                      .ml_meth = reinterpret_cast<PyCFunction>(
                          reinterpret_cast<void (*)()>(&CallOperator)),
                      .ml_flags = METH_FASTCALL | METH_KEYWORDS,
                      .ml_doc = op->doc().c_str()};
  PyObject* const function =
      PyCFunction_NewEx(method, holder.ptr(), nb::str("shapejit").ptr());
  if (function == nullptr) throw nb::python_error();
  return nb::steal(function);
}

}  // namespace sj::python
