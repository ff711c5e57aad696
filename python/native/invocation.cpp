#include "invocation.h"

#include <algorithm>
#include <numeric>

#include "support/text.h"

namespace bromide::python {
namespace {

using Kind = ProgramParameter::Kind;

[[noreturn]] void refuse(const std::string& message) { throw nb::type_error(message.c_str()); }

CallArgument number_of(nb::handle value, const Callee::Slot& slot) {
  if (PyFloat_Check(value.ptr())) return PyFloat_AsDouble(value.ptr());
  const nb::object integer = nb::steal(PyNumber_Index(value.ptr()));
  if (integer.is_valid()) {
    if (int64_t small = 0; nb::try_cast(integer, small)) return small;
    if (uint64_t large = 0; nb::try_cast(integer, large)) return large;
  }
  PyErr_Clear();
  const double real = PyFloat_AsDouble(value.ptr());
  if (PyErr_Occurred() == nullptr) return real;
  PyErr_Clear();
  refuse(concat("'", slot.name, "' is a number of type ", slot.type.name(), ", but is given ",
                nb::inst_name(value).c_str()));
}

void* stream_of(nb::handle given) {
  const nb::object address = nb::module_::import_("bromide._libraries").attr("stream_address");
  return reinterpret_cast<void*>(nb::cast<uintptr_t>(address(given)));
}

bool has_c_order(const std::vector<Dimension>& shape) {
  return std::ranges::is_sorted(shape, {}, &Dimension::stride) ||
         std::ranges::count(shape, 0, &Dimension::extent) > 0;
}

/// A tuple of one member of each dimension, in the order of an array's axes.
template <typename Member>
nb::object by_axis(const std::vector<Dimension>& shape, Member member) {
  const auto rank = std::ssize(shape);
  nb::object tuple = nb::steal(PyTuple_New(rank));
  for (Py_ssize_t axis = 0; axis < rank; ++axis)
    PyTuple_SetItem(tuple.ptr(), axis, PyLong_FromLongLong(shape[rank - 1 - axis].*member));
  return tuple;
}

}  // namespace

Invocation::Invocation(Callee& callee, const nb::tuple& positional, const nb::dict& named)
    : callee_(callee),
      code_(callee.code),
      objects_(callee.slots.size()),
      loans_(callee.slots.size()),
      arguments_(callee.slots.size()) {
  assign(positional, named);
  for (size_t slot = 0; slot < objects_.size(); ++slot) convert(slot);
  if (is_on_cuda()) {
    choose_stream();
  } else if (stream_) {
    refuse("a stream is given, but no argument is a CUDA array");
  }
}

void Invocation::assign(const nb::tuple& positional, const nb::dict& named) {
  if (positional.size() > callee_.order.size()) {
    refuse(concat("'", callee_.name, "' takes at most ", callee_.order.size(),
                  " arguments, outputs included, but is given ", positional.size()));
  }
  for (size_t i = 0; i < positional.size(); ++i) assign_slot(callee_.order[i], positional[i]);
  for (const auto& [name, value] : named) assign_by_name(nb::cast<std::string>(name), value);
}

void Invocation::assign_by_name(const std::string& name, nb::handle value) {
  const auto has_name = [&](size_t slot) { return callee_.slots[slot].name == name; };
  const auto found = std::ranges::find_if(callee_.order, has_name);
  const bool is_list = nb::isinstance<nb::tuple>(value) || nb::isinstance<nb::list>(value);
  if (found != callee_.order.end() && !(name == "out" && is_list))
    return assign_slot(*found, value);
  if (name != "out" && name != "shape" && name != "stream") {
    const auto name_of = [&](size_t slot) { return callee_.slots[slot].name; };
    refuse(concat("'", callee_.name, "' has no argument '", name, "'; it has ",
                  join(callee_.order, ", ", name_of)));
  }
  if (value.is_none()) return;
  if (name == "out") assign_outputs(is_list ? nb::borrow(value) : nb::make_tuple(value));
  if (name == "stream") stream_ = stream_of(value);
  if (name != "shape") return;
  if (!nb::try_cast(value, extents_)) refuse("shape is a sequence of integers, as an array's is");
  std::ranges::reverse(extents_);
}

void Invocation::assign_outputs(nb::handle given) {
  const size_t outputs = objects_.size() - callee_.first_output;
  if (nb::len(given) != outputs) {
    refuse(concat("'", callee_.name, "' fills ", outputs, " arrays, but out has ", nb::len(given)));
  }
  for (size_t i = 0; i < outputs; ++i) assign_slot(callee_.first_output + i, given[i]);
}

void Invocation::assign_slot(size_t slot, nb::handle value) {
  if (objects_[slot].is_valid()) refuse(concat("'", callee_.slots[slot].name, "' is given twice"));
  if (!value.is_none()) objects_[slot] = nb::borrow(value);
}

void Invocation::convert(size_t index) {
  const Callee::Slot& slot = callee_.slots[index];
  if (objects_[index].is_valid()) {
    if (slot.kind != Kind::Scalar) return lend(index);
    arguments_[index] = number_of(objects_[index], slot);
  } else if (slot.fixed.defined()) {
    arguments_[index] = slot.fixed;
  } else if (slot.default_value.kind() != CallArgument::Kind::Default) {
    arguments_[index] = slot.default_value;
  } else if (slot.kind != Kind::Output) {
    refuse(concat("'", callee_.name, "' needs the argument '", slot.name, "'"));
  }
}

void Invocation::lend(size_t index) {
  const Callee::Slot& slot = callee_.slots[index];
  Loan& loan = loans_[index] = Loan(objects_[index], slot.name);
  if (slot.kind == Kind::Output) loan.require_writable(slot.name);
  RawBuffer& buffer = loan.array.buffer;
  if (!loan.library->is_own && buffer.dimensions() == std::ssize(slot.mins)) {
    for (int d = 0; d < buffer.dimensions(); ++d) buffer = buffer.translated(d, slot.mins[d]);
  }
  arguments_[index] = buffer;
  if (!leader_ || (loan.cuda_device && !is_on_cuda())) leader_ = index;
}

void Invocation::choose_stream() {
  if (!callee_.backend) {
    const Backend backend = [&] {
      const nb::gil_scoped_release released;
      return code_.backend();
    }();
    callee_.backend = backend;
  }
  const Loan& leader = loans_[*leader_];
  if (callee_.backend != Backend::Cuda) {
    throw RuntimeError(concat("'", callee_.slots[*leader_].name, "' is in CUDA memory, but '",
                              callee_.name, "' runs on ", backend_name(*callee_.backend),
                              ". Compile it for cuda, or move the array to the host."));
  }
  const std::optional<void*> current = leader.library->current_stream(*leader.cuda_device);
  const bool is_named = stream_.has_value();
  if (!is_named) stream_ = current;
  // An array of another library may be in the making in that library's stream.
  for (const Loan& loan : loans_) {
    if (!loan.cuda_device || (loan.library == leader.library && current)) continue;
    const std::optional<void*> theirs = loan.library->current_stream(*loan.cuda_device);
    if ((is_named && theirs) || theirs.value_or(nullptr) == stream_.value_or(nullptr)) continue;
    const nb::gil_scoped_release released;
    finish_stream(theirs.value_or(nullptr));
  }
}

std::vector<std::vector<Dimension>> Invocation::output_shapes() const {
  return code_.visit([&](const auto& code) { return code.output_shapes(arguments_, extents_); });
}

void Invocation::make_outputs() {
  std::vector<std::vector<Dimension>> shapes;
  std::vector<RawBuffer> own;
  const bool leader_is_own = leader_ && loans_[*leader_].library->is_own;
  for (size_t slot = callee_.first_output; slot < objects_.size(); ++slot) {
    if (objects_[slot].is_valid()) continue;
    const size_t output = slot - callee_.first_output;
    if (!leader_is_own) {
      if (shapes.empty()) shapes = output_shapes();
      make_output(slot, shapes[output]);
      continue;
    }
    if (own.empty())
      own = code_.visit(
          [&](const auto& code) { return code.allocate_outputs(arguments_, extents_); });
    loans_[slot] = Loan(own[output]);
    arguments_[slot] = loans_[slot].array.buffer;
  }
}

void Invocation::make_output(size_t slot, const std::vector<Dimension>& shape) {
  const Type type = callee_.slots[slot].type;
  const nb::object like = leader_ ? objects_[*leader_] : nb::none();
  const Library& library = leader_ ? *loans_[*leader_].library : Library::of(like);
  if (library.empty.is_none()) {
    loans_[slot] = Loan(allocate_for_others(type, shape, is_on_cuda()));
    made_own_output_ = true;
  } else {
    const nb::object extents = by_axis(shape, &Dimension::extent);
    objects_[slot] =
        has_c_order(shape)
            ? library.empty(like, extents, type)
            : library.empty_in_order(like, extents, type, by_axis(shape, &Dimension::stride));
    loans_[slot] = Loan(objects_[slot], callee_.slots[slot].name, true);
    RawBuffer& buffer = loans_[slot].array.buffer;
    for (int d = 0; d < buffer.dimensions(); ++d) {
      if (shape[d].min != 0) buffer = buffer.translated(d, shape[d].min);
    }
  }
  arguments_[slot] = loans_[slot].array.buffer;
}

void Invocation::explain(const RuntimeError& error) const {
  constexpr int kMostChannels = 4;
  for (size_t slot = 0; slot < callee_.first_output; ++slot) {
    const std::vector<Dimension>& shape = loans_[slot].array.buffer.shape();
    if (shape.size() < 3 || shape[0].extent > kMostChannels || shape[2].extent <= kMostChannels ||
        typeid(error) != typeid(RuntimeError)) {
      continue;
    }
    throw RuntimeError(concat(
        error.what(), "\nDimensions are an array's axes in reverse. If '", callee_.slots[slot].name,
        "' is (h, w, channels), pass its transpose(2, 0, 1), which is no copy."));
  }
  throw;
}

void Invocation::run() try {
  make_outputs();
  const auto is_outside_stream = [&](const Loan& loan) {
    return loan.cuda_device && loan.library->api == nullptr && loan.library->stream.is_none();
  };
  // A library that has no stream of its caller's may reuse an array as soon as we return.
  const bool waits = made_own_output_ || std::ranges::any_of(loans_, is_outside_stream);
  const nb::gil_scoped_release released;
  code_.visit([&](const auto& code) {
    if (!is_on_cuda()) return code.call(arguments_);
    code.enqueue(arguments_, stream_.value_or(nullptr));
    if (waits) finish_stream(stream_.value_or(nullptr));
  });
} catch (const RuntimeError& error) {
  explain(error);
}

Event Invocation::start() try {
  make_outputs();
  CallOptions options;
  if (is_on_cuda()) options.queue = stream_.value_or(nullptr);
  const nb::gil_scoped_release released;
  return code_.visit([&](const auto& code) { return code.call_async(arguments_, options); });
} catch (const RuntimeError& error) {
  explain(error);
}

void Invocation::wait_for_inputs() const {
  if (!is_on_cuda()) return;
  const nb::gil_scoped_release released;
  finish_stream(stream_.value_or(nullptr));
}

nb::object Invocation::result() {
  const size_t first = callee_.first_output;
  for (size_t slot = first; slot < objects_.size(); ++slot) {
    if (objects_[slot].is_valid()) continue;
    const Library& library = *loans_[*leader_].library;
    const Array& array = loans_[slot].array;
    objects_[slot] = library.adopt(library.is_own ? nb::cast(array, nb::rv_policy::copy)
                                                  : share(array, is_on_cuda()));
  }
  if (objects_.size() == first + 1) return objects_[first];
  nb::list all;
  for (size_t slot = first; slot < objects_.size(); ++slot) all.append(objects_[slot]);
  return nb::tuple(all);
}

}  // namespace bromide::python
