// Writes the Fortran module of a module that is linked into a program.
#include "Compiler/Emit/Emit.h"

#include "Compiler/Emit/FortranWrapper.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>

using namespace llvm;
using namespace halocline;
using namespace halocline::fortran;

static std::string placeOf(const Entry &entry) {
  return entry.source.empty() ? "" : entry.source + ": ";
}

/// Warns of an entry that was compiled for C's order.
static void checkOrder(const Entry &entry, std::string &warnings) {
  for (const Parameter &field : entry.parameters)
    for (size_t i = 1; i < field.dimensions.size(); ++i) {
      if (field.dimensions[i].stride != 1)
        continue;
      warnings += formatv(
          "{0}warning: '{1}' is compiled for an array '{2}' whose subscript "
          "{3} "
          "is contiguous, so it refuses one in Fortran's order; in Python, "
          "give "
          "an hc.FieldType in place of the sample array, and in MLIR leave out "
          "the field's strides\n",
          placeOf(entry), entry.name, field.name, i + 1);
      return;
    }
}

/// Whether Fortran can tell two entries apart, both by the positions of their
/// arguments and by keywords.
static bool areDistinct(const Entry &first, const Entry &second) {
  auto kind = [](const Parameter &parameter) {
    // Either kind of logical may stand for a mask.
    return std::pair(typeOf(parameter.type, /*isField=*/false),
                     parameter.dimensions.size());
  };
  return any_of(zip(first.parameters, second.parameters), [&](auto pair) {
    auto &[one, other] = pair;
    return one.name == other.name && kind(one) != kind(other);
  });
}

namespace {
/// The subroutines of a Fortran module, and the public names that lead to them.
class Interface {
public:
  Interface(const Module &module, const Naming &naming)
      : module(module), naming(naming), scope(ownNames()) {
    // The entries have the first choice of names.
    for (const Entry &entry : module.entries)
      stems.push_back(scope.declare(entry.name, "_call"));
    name = naming.library.empty()
               ? scope.declare(stems.front() + "_stencils")
               : scope.extend(stemOf(module, naming), "_stencils");
    for (auto [entry, stem] : zip_equal(module.entries, stems))
      add({&entry, stem, stem});
  }

  Error addGenerics() {
    MapVector<StringRef, SmallVector<size_t>> groups;
    for (auto [index, entry] : enumerate(module.entries))
      if (auto generic = naming.generics.find(entry.name);
          generic != naming.generics.end())
        groups[generic->second].push_back(index);
    for (auto &[generic, members] : groups)
      if (Error error = addGeneric(generic, members))
        return error;
    return Error::success();
  }

  void addBounded() {
    for (auto [entry, stem] : zip_equal(module.entries, stems))
      if (any_of(entry.parameters, hasBounds))
        add({&entry, stem, withinOf(stem), /*isWithin=*/true});
    for (auto &[generic, members] : generics)
      for (size_t member : members)
        if (any_of(module.entries[member].parameters, hasBounds))
          include(withinOf(generic), withinOf(stems[member]));
  }

  void write(raw_ostream &out);

private:
  void add(Wrapper wrapper) {
    SmallVector<std::string> &specifics = publics[wrapper.name];
    specifics.push_back(wrapper.name);
    wrappers.push_back(wrapper);
    if (none_of(wrapper.entry->parameters, [&](const Parameter &parameter) {
          return takesDefaultMask(module, parameter);
        }))
      return;
    wrapper.name = "hc_default_masks_" + utostr(wrappers.size());
    wrapper.hasDefaultMasks = true;
    specifics.push_back(wrapper.name);
    wrappers.push_back(wrapper);
  }

  Error addGeneric(StringRef generic, ArrayRef<size_t> members) {
    std::string identifier;
    for (auto [count, member] : enumerate(members)) {
      const Entry &entry = module.entries[member];
      for (size_t earlier : members.take_front(count))
        if (!areDistinct(module.entries[earlier], entry))
          return createStringError(
              placeOf(entry) + "'" + module.entries[earlier].name + "' and '" +
              entry.name + "' share the name '" + generic +
              "', but Fortran cannot tell them apart; an argument with one "
              "name "
              "and position must differ in its type or rank");
      if (entry.name == generic)
        identifier = stems[member];
    }
    if (identifier.empty())
      identifier = scope.declare(generic);
    for (size_t member : members)
      include(identifier, stems[member]);
    generics.emplace_back(identifier, members);
    return Error::success();
  }

  /// Lets `generic` lead to all that `member` does.
  void include(const std::string &generic, const std::string &member) {
    if (generic == member)
      return;
    SmallVector<std::string> specifics = publics.lookup(member);
    publics[generic].append(specifics);
  }

  std::string withinOf(const std::string &identifier) {
    std::string &known = withins[identifier];
    if (known.empty())
      known = scope.extend(identifier, "_within");
    return known;
  }

  void writeDecompose(StringRef identifier, raw_ostream &out) const;

  const Module &module;
  const Naming &naming;
  Scope scope;
  std::string name;
  /// By entry.
  SmallVector<std::string> stems;
  std::vector<Wrapper> wrappers;
  /// The wrappers that each public name stands for.
  MapVector<std::string, SmallVector<std::string>,
            std::map<std::string, unsigned>>
      publics;
  /// Each generic identifier, with its entries.
  std::vector<std::pair<std::string, SmallVector<size_t>>> generics;
  StringMap<std::string> withins;
};
} // namespace

void Interface::writeDecompose(StringRef identifier, raw_ostream &out) const {
  out << formatv(R"(
  ! Gives a decomposition to this thread's call of each entry for many ranks.
  subroutine {0}(hc_ranks, stat, errmsg)
    type(hc_decomposition), intent(in) :: hc_ranks
{1}    type(hc_call) :: hc_handle

)",
                 identifier, kStatus);
  for (auto [entry, stem] : zip_equal(module.entries, stems))
    if (entry.isSplit())
      out << formatv(R"(    call {0}_call(hc_handle, stat, errmsg)
    if (hc_failed(stat)) return
    call hc_handle%set_decomposition(hc_ranks, stat, errmsg)
    if (hc_failed(stat)) return
)",
                     stem);
  out << "  end subroutine\n";
}

void Interface::write(raw_ostream &out) {
  out << formatv(R"(! Generated by stencil-opt --emit=fortran.
!
! Link the output of --emit=object, and libhalocline_runtime. NAME runs an entry
! on arrays in {2} memory. NAME_call gives the call that NAME uses on this
! thread, to set its threads or its stream. NAME_within runs it on the cells
! first..last along x, y and z, or the first of those, in arrays that have the
! TARGET attribute and whose halos may be wider than it needs.
module {0}
  use, intrinsic :: iso_c_binding, only: &
      c_bool, c_double, c_float, c_int8_t, c_int16_t, c_int32_t, c_int64_t, &
      c_ptr
  use halocline
  implicit none
  private

  interface
    function hc_linked() bind(c, name='{1}')
      import :: c_ptr
      type(c_ptr) :: hc_linked
    end function
  end interface

)",
                 name, embeddedSymbol(module, naming),
                 module.target == Module::Target::Cpu ? "host" : "GPU");
  std::string decompose;
  if (any_of(module.entries, std::mem_fn(&Entry::isSplit))) {
    decompose = scope.extend(stemOf(module, naming), "_decompose");
    out << "  public :: " << decompose << '\n';
  }
  for (const std::string &stem : stems)
    out << "  public :: " << stem << "_call\n";
  for (auto &[identifier, specifics] : publics)
    out << "  public :: " << identifier << '\n';
  for (auto &[identifier, specifics] : publics) {
    if (specifics.size() == 1 && specifics.front() == identifier)
      continue;
    out << "\n  interface " << identifier << '\n';
    for (const std::string &specific : specifics)
      out << "    module procedure " << specific << '\n';
    out << "  end interface\n";
  }

  out << "\ncontains\n";
  for (auto [entry, stem] : zip_equal(module.entries, stems))
    writeCallOf(entry, stem, out);
  for (const Wrapper &wrapper : wrappers)
    writeWrapper(module, wrapper, out);
  if (!decompose.empty())
    writeDecompose(decompose, out);
  out << "\nend module\n";
}

Expected<std::string> halocline::writeFortran(const Module &module,
                                              const Naming &naming,
                                              std::string *warnings) {
  Interface interface(module, naming);
  if (Error error = interface.addGenerics())
    return std::move(error);
  interface.addBounded();
  if (warnings)
    for (const Entry &entry : module.entries)
      checkOrder(entry, *warnings);
  std::string text;
  raw_string_ostream out(text);
  interface.write(out);
  return text;
}
