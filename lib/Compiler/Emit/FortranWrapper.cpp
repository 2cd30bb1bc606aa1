// Declares a wrapper's dummy arguments, and binds each to the entry's call.
#include "Compiler/Emit/FortranWrapper.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace halocline;
using namespace halocline::fortran;

/// The names, beside those that start with "hc_", that the wrappers use.
static constexpr StringRef kOwnNames[] = {
    "c_bool",    "c_double",      "c_float",   "c_int32_t", "c_int64_t",
    "c_ptr",     "c_int8_t",      "c_int16_t", "char",      "errmsg",
    "halocline", "iso_c_binding", "stat"};

/// A line holds 132 characters, and a statement 255 continuations.
static constexpr size_t kLineWidth = 100;

Scope fortran::ownNames() {
  Scope scope;
  scope.reserve(kOwnNames);
  return scope;
}

StringRef fortran::typeOf(ElementType type, bool isField) {
  if (type == ElementType::Bool)
    return isField ? "logical(c_bool)" : "logical";
  // Fortran has no unsigned integers, so a signed array lends its bytes.
  if (type > ElementType::Bool)
    return type == ElementType::I16 ? "integer(c_int16_t)"
                                    : "integer(c_int8_t)";
  constexpr StringRef names[] = {"real(c_float)", "real(c_double)",
                                 "integer(c_int32_t)", "integer(c_int64_t)"};
  return names[static_cast<int>(type)];
}

/// Joins `items` over as many continuation lines as they need, after
/// `column` characters. By default they start on a new line.
static std::string wrap(ArrayRef<std::string> items, StringRef separator,
                        size_t column = kLineWidth) {
  std::string text;
  for (const std::string &item : items) {
    if (!text.empty())
      text += separator;
    column += separator.size() + item.size();
    if (column > kLineWidth) {
      text += "&\n      ";
      column = item.size();
    }
    text += item;
  }
  return text;
}

static std::string stringLiteral(StringRef text) {
  SmallVector<std::string> pieces = {"''"};
  while (!text.empty()) {
    StringRef plain =
        text.take_front(kLineWidth / 2).take_while([](char letter) {
          return isAlnum(letter) || letter == '_';
        });
    pieces.push_back(plain.empty() ? "char(" + utostr(*text.bytes_begin()) + ")"
                                   : "'" + plain.str() + "'");
    text = text.drop_front(std::max<size_t>(plain.size(), 1));
  }
  return wrap(ArrayRef(pieces).drop_front(pieces.size() > 1), " // ");
}

static bool hasUnitStride(const Parameter &field) {
  return any_of(field.dimensions, [](const ArrayDimension &dimension) {
    return dimension.stride == 1;
  });
}

/// A kernel can read the lowest byte of each default logical where it lies, but
/// only if it takes that stride, and it cannot write the other bytes.
static bool needsCopy(const Parameter &mask) {
  return mask.written || mask.dimensions.empty() || hasUnitStride(mask) ||
         mask.layoutGroup != kNone;
}

bool fortran::takesDefaultMask(const Module &module,
                               const Parameter &parameter) {
  // The wrapper cannot copy a GPU's memory. There a stride that the kernels do
  // not take is left for the runtime to refuse, which says what to change.
  return parameter.isField && parameter.type == ElementType::Bool &&
         (module.target == Module::Target::Cpu ||
          (!parameter.written && !parameter.dimensions.empty()));
}

static std::string colonsOf(const Parameter &field) {
  SmallVector<StringRef> colons(field.dimensions.size(), ":");
  return colons.empty() ? "" : "(" + join(colons, ", ") + ")";
}

void fortran::writeCallOf(const Entry &entry, StringRef stem,
                          raw_ostream &out) {
  out << formatv(R"(
  subroutine {0}_call(hc_handle, stat, errmsg)
    type(hc_call), intent(out) :: hc_handle
{1}
    call hc_handle%embedded(hc_linked(), {2}, stat, errmsg)
  end subroutine
)",
                 stem, kStatus, stringLiteral(entry.name));
}

namespace {
class Writer {
public:
  Writer(const Module &module, const Wrapper &wrapper, raw_ostream &out)
      : module(module), wrapper(wrapper), entry(*wrapper.entry), out(out) {
    Scope scope = ownNames();
    scope.reserve({wrapper.stem, wrapper.stem + "_call", wrapper.name});
    if (usesBounds())
      scope.reserve({"lbound", "ubound"});
    for (const Parameter &parameter : entry.parameters)
      names.push_back(scope.declare(parameter.name));
    for (size_t i = 0; i < entry.results.size(); ++i)
      names.push_back(scope.declare("result"));
    if (wrapper.isWithin)
      bounds = {scope.declare("first"), scope.declare("last")};
  }

  void write() {
    writeDeclarations();
    out << formatv("\n    call {0}_call(hc_handle, stat, errmsg)\n",
                   wrapper.stem);
    size_t arguments = entry.parameters.size();
    for (size_t i = 0; i < arguments; ++i)
      writeBinding(i);
    step("run", {});
    for (size_t i = arguments; i < names.size(); ++i)
      step("get", {utostr(i + 1), names[i]});
    for (size_t i = 0; i < arguments; ++i)
      if (isCopied(i) && entry.parameters[i].written)
        out << formatv("    if (.not. hc_failed(stat)) {0} = {1}\n", names[i],
                       copyOf(i));
    out << "  end subroutine\n";
  }

private:
  bool usesBounds() const {
    return wrapper.isWithin || wrapper.hasDefaultMasks;
  }
  bool isIndexed(size_t i) const {
    return wrapper.isWithin && hasBounds(entry.parameters[i]);
  }
  bool isDefaultMask(size_t i) const {
    return wrapper.hasDefaultMasks &&
           takesDefaultMask(module, entry.parameters[i]);
  }
  bool isCopied(size_t i) const {
    return isDefaultMask(i) && module.target == Module::Target::Cpu &&
           needsCopy(entry.parameters[i]);
  }
  static std::string copyOf(size_t i) { return "hc_mask_" + utostr(i + 1); }

  std::string declaration(size_t i) const {
    const Parameter &parameter = entry.parameters[i];
    if (!parameter.isField)
      return formatv("{0}, intent(in) :: {1}", typeOf(parameter.type, false),
                     names[i]);
    // Only a pointer keeps the lower bounds of the caller's array. gfortran 12
    // aims one at the wrong component of an array of structures, so either the
    // runtime or CONTIGUOUS must refuse arrays with gaps.
    bool isContiguous = isDefaultMask(i)
                            ? !isCopied(i) || isIndexed(i)
                            : isIndexed(i) && !hasUnitStride(parameter);
    return formatv("{0}, {1}{2} :: {3}{4} ! {5}",
                   isDefaultMask(i) ? "logical" : typeOf(parameter.type, true),
                   isIndexed(i)        ? "intent(in), pointer"
                   : parameter.written ? "intent(inout), target"
                                       : "intent(in), target",
                   isContiguous ? ", contiguous" : "", names[i],
                   colonsOf(parameter), describeField(parameter));
  }

  void writeDeclarations() {
    SmallVector<std::string> dummies = bounds;
    dummies.append(names);
    dummies.append({"stat", "errmsg"});
    out << formatv("\n  subroutine {0}({1})\n", wrapper.name,
                   wrap(dummies, ", "));
    for (const std::string &bound : bounds)
      out << formatv("    integer, intent(in) :: {0}(:)\n", bound);
    size_t arguments = entry.parameters.size();
    for (size_t i = 0; i < arguments; ++i)
      out << "    " << declaration(i) << '\n';
    for (size_t i = 0; i < entry.results.size(); ++i)
      out << formatv("    {0}, intent(out) :: {1}\n",
                     typeOf(resultType(entry, i), false), names[arguments + i]);
    out << kStatus << "    type(hc_call) :: hc_handle\n";
    for (size_t i = 0; i < arguments; ++i)
      if (isCopied(i))
        out << formatv("    logical(c_bool), allocatable, target :: {0}{1}\n",
                       copyOf(i), colonsOf(entry.parameters[i]));
    // An entry may have taken either name.
    if (usesBounds())
      out << "    intrinsic :: lbound, ubound\n";
  }

  void writeCopy(size_t i) {
    const Parameter &mask = entry.parameters[i];
    SmallVector<std::string> ranges;
    for (size_t dimension = 1; dimension <= mask.dimensions.size(); ++dimension)
      ranges.push_back(
          formatv("lbound({0}, {1}):ubound({0}, {1})", names[i], dimension));
    out << formatv("    allocate ({0}{1})\n    {0}{2} = {3}\n", copyOf(i),
                   ranges.empty() ? "" : "(" + wrap(ranges, ", ") + ")",
                   colonsOf(mask), names[i]);
  }

  void writeBinding(size_t i) {
    const Parameter &parameter = entry.parameters[i];
    std::string position = utostr(i + 1);
    if (!parameter.isField)
      return step("set", {position, names[i]});
    if (isCopied(i))
      writeCopy(i);
    std::string array =
        formatv("hc_array({0}, {1})", isCopied(i) ? copyOf(i) : names[i],
                deviceConstant(module));
    if (parameter.type == ElementType::U8)
      array = "hc_unsigned(" + array + ")";
    if (isIndexed(i))
      step("set_within",
           {position, array, "lbound(" + names[i] + ")", bounds[0], bounds[1]});
    else
      step("set", {position, array});
  }

  void step(StringRef method, SmallVector<std::string> arguments) {
    arguments.append({"stat", "errmsg"});
    std::string start = formatv("    call hc_handle%{0}(", method);
    out << "    if (hc_failed(stat)) return\n"
        << start << wrap(arguments, ", ", start.size()) << ")\n";
  }

  const Module &module;
  const Wrapper &wrapper;
  const Entry &entry;
  raw_ostream &out;
  /// The dummies for the arguments and results, and for the interior's bounds.
  SmallVector<std::string> names, bounds;
};
} // namespace

void fortran::writeWrapper(const Module &module, const Wrapper &wrapper,
                           raw_ostream &out) {
  Writer(module, wrapper, out).write();
}
